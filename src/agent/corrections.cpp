#include "tebuild/agent/corrections.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "tebuild/agent/setting_names.hpp"
#include "tebuild/agent/tasks/observations.hpp"
#include "tebuild/base/secrets.hpp"
#include "tebuild/model/spelling.hpp"
#include "tebuild/model/templates.hpp"

namespace tebuild::agent {
namespace {

constexpr const char* cmake_gpus = "CMAKE_CUDA_ARCHITECTURES";

/// Each value for "off", with the one that is spelled like it for "on".
const std::map<std::string, std::string> opposite_values = {
    {"0", "1"},    {"OFF", "ON"}, {"off", "on"}, {"FALSE", "TRUE"}, {"False", "True"},      {"false", "true"},
    {"no", "yes"}, {"NO", "YES"}, {"n", "y"},    {"N", "Y"},        {"disabled", "enabled"}};

bool means(bool on, std::string_view value) {
  return std::ranges::any_of(opposite_values, [&](const auto& pair) {
    return lowercase(on ? pair.second : pair.first) == lowercase(value);
  });
}

/// The value that turns a switch on or off: one that the project compares it with, as in `== "TRUE"`.
std::string value_for(bool on, const BuildSetting& setting) {
  for (const std::string& word : setting.words) {
    if (means(on, word)) return word;
  }
  for (const auto& [off, opposite] : opposite_values) {
    if (setting.value == (on ? off : opposite)) return on ? opposite : off;
  }
  if (setting.kind == "cmake") return on ? "ON" : "OFF";
  return on ? "1" : "0";
}

/// The one of its values that names CUDA, if the setting chooses among back ends.
std::string cuda_choice(const BuildSetting& setting) {
  for (const char* name : {"cuda", "nvidia", "gpu"}) {
    for (const std::string& word : setting.words) {
      if (lowercase(word) == name) return word;
    }
  }
  if (lowercase(setting.value) != "cpu" || !contains(lowercase(setting.help), "cuda")) return {};
  return setting.value == "CPU" ? "CUDA" : "cuda";
}

bool lists_gpus(const BuildSetting& setting) {
  const std::string& name = setting.name;
  if (name == "TORCH_CUDA_ARCH_LIST" || name == "CUDAARCHS" || name == cmake_gpus ||
      has_word_of(name, "other_devices") || means(true, setting.value) || means(false, setting.value))
    return false;
  const bool is_about_gpus = contains_any(lowercase(name + " " + setting.help), {"cuda", "gpu", "nvcc"}) ||
                             !gpus_in_list(setting.value).native.empty();
  return has_word_of(name, "gpu_lists") || (is_about_gpus && has_word_of(name, "lists_of_any_target"));
}

/// The ways to pass `sm`. The project's default shows the right one, and else its `split` narrows them.
Strings spellings_of_sm(const BuildSetting& setting, const model::SmSet& sm) {
  const bool has_default = !gpus_in_list(setting.value).native.empty();
  if (has_default && contains_any(setting.value, {"sm_", "compute_"})) return {};
  const std::vector<std::pair<std::string, std::string>> filters = {
      {";", ""}, {",", "|commas"}, {" ", "|spaces"}};
  Strings separators;
  for (const auto& [separator, filter] : filters) {
    if (contains(setting.value, separator) || contains(setting.words, separator))
      separators.push_back(filter);
  }
  if (separators.empty()) separators = setting.kind == "cmake" ? Strings{""} : Strings{"", "|commas"};
  Strings spellings;
  for (const bool is_dotted : {contains(setting.value, "."), !contains(setting.value, ".")}) {
    for (const std::string& separator : separators)
      spellings.push_back(fmt::format("{{sm{}{}}}", is_dotted ? "|dotted" : "", separator));
  }
  // A setting may take only one GPU. `force_gencode` then gives the others.
  if (!sm.empty()) spellings.push_back(to_string(*sm.begin()));
  return spellings;
}

bool is_switch_for_any_cpu(const std::string& name) {
  return is_switch_for("portable", name) || is_switch_for("redistributable", name) ||
         (is_switch_for("distribution", name) && contains(words_of(name), "binary"));
}

bool is_wheel_address(const std::string& address) { return address.ends_with(".whl"); }

class Corrector {
 public:
  Corrector(const Observations& observed, const BuilderFacts& builder)
      : observed_(observed), builder_(builder) {}

  Corrections for_failure(const Symptoms& symptoms) {
    for (const std::string& requirement : observed_.requirements) {
      found_.push_back({.key = "build_requires",
                        .name = requirement,
                        .reason = "the backend asks for it",
                        .group = "build_requires"});
    }
    const Corrections in_log = corrections_in_log(symptoms, builder_);
    for (const Correction& one : in_log) add_from_log(one);
    if (symptoms.cause != Cause::build && symptoms.cause != Cause::compiler) return found_;
    drop_rejected_gpus();
    if (builder_.kind == model::WheelKind::sdist) skip_kernels();
    if (symptoms.cause == Cause::build) explain_by_settings(symptoms.headline + "\n" + symptoms.excerpt);
    if (symptoms.cause == Cause::build) explain_download(symptoms.headline + "\n" + symptoms.excerpt);
    provide_downloads();
    return found_;
  }

  Corrections precautions() {
    for (const BuildSetting& setting : observed_.settings) {
      if (is_switch_for("native", replace_all(lowercase(setting.name), "native_arch", "native")) &&
          means(true, setting.value))
        set(setting, value_for(false, setting), "it would tie the wheel to the builder's CPU");
      if (is_switch_for_any_cpu(setting.name) && !means(true, setting.value))
        set(setting, value_for(true, setting), "without it the wheel may be tied to the builder's CPU");
    }
    compile_instead_of_downloading();
    return found_;
  }

 private:
  /// A setup.py that runs CMake often passes a variable of its own on.
  std::string variable_for_cmake() const {
    for (const BuildSetting& setting : observed_.settings) {
      if (setting.kind == "variable" && contains(setting.name, "CMAKE") &&
          contains(Strings{"args", "flags", "options"}, words_of(setting.name).back()))
        return setting.name;
    }
    return "CMAKE_ARGS";
  }

  /// Nothing, for a variable whose name the release file cannot have.
  std::optional<Correction> change_of(const BuildSetting& setting, const std::string& value,
                                      const std::string& effect, Purpose purpose = Purpose::other) const {
    Correction one{
        .key = "env", .name = setting.name, .value = value, .is_guess = is_guessing_, .purpose = purpose};
    if (setting.kind == "variable" && !model::is_identifier(setting.name)) return std::nullopt;
    if (setting.kind == "cmake" && observed_.backend.starts_with("scikit_build_core")) {
      one.key = "config_settings";
      one.name = "cmake.define." + setting.name;
    } else if (setting.kind != "variable") {
      one.key = setting.kind == "meson" ? "config_settings" : "env";
      one.name = setting.kind == "meson" ? "setup-args" : variable_for_cmake();
      one.option = setting.name;
      one.value = fmt::format("-D{}={}", setting.name, value);
    }
    one.reason = effect + (setting.place.empty() ? "" : fmt::format(" ({})", setting.place));
    one.advice =
        printable(fmt::format("set `{}: {{{}: \"{}\"}}`: {}", one.key, one.name, one.value, one.reason));
    return one;
  }

  void set(const BuildSetting& setting, const std::string& value, const std::string& effect,
           Purpose purpose = Purpose::other) {
    if (const auto change = change_of(setting, value, effect, purpose)) found_.push_back(*change);
  }

  void turn_on(const BuildSetting& setting) {
    const std::string on = value_for(true, setting);
    const bool is_compared = setting.kind == "variable" && contains(setting.words, on);
    if (is_compared ? !contains(setting.words, setting.value) || !means(true, setting.value)
                    : !means(true, setting.value))
      set(setting, on, "it turns CUDA on", Purpose::turns_cuda_on);
  }

  /// A switch for the GPU may be for OpenCL, so it comes last.
  void turn_cuda_on(const std::vector<BuildSetting>& settings) {
    for (const BuildSetting& setting : settings) {
      if (is_switch_for("cuda", setting.name) && cuda_choice(setting).empty()) turn_on(setting);
    }
    for (const BuildSetting& setting : settings) {
      if (const std::string choice = cuda_choice(setting); !choice.empty() && choice != setting.value)
        set(setting, choice, "it chooses CUDA", Purpose::turns_cuda_on);
      if (is_switch_against_cuda(setting.name) && means(true, setting.value))
        set(setting, value_for(false, setting), "it would leave CUDA out", Purpose::turns_cuda_on);
    }
    const auto is_on_for_cuda = [](const BuildSetting& setting) {
      return is_switch_for("cuda", setting.name) && means(true, setting.value);
    };
    if (is_guessing_ && std::ranges::any_of(settings, is_on_for_cuda)) return;
    for (const BuildSetting& setting : settings) {
      if (is_switch_for("gpu", setting.name) && cuda_choice(setting).empty()) turn_on(setting);
    }
  }

  void pass_sm(const std::vector<BuildSetting>& settings) {
    const model::Variables names = {{"sm", to_string(builder_.sm)}};
    for (const BuildSetting& setting : builder_.sm.empty() ? std::vector<BuildSetting>() : settings) {
      for (const std::string& spelling :
           lists_gpus(setting) ? spellings_of_sm(setting, builder_.sm) : Strings()) {
        if (model::expand(spelling, names) != setting.value)
          set(setting, spelling, "it lists the GPUs", Purpose::names_gpus);
      }
    }
  }

  void assume_gpu() {
    if (observed_.gpu_questions.empty() || builder_.sm.empty()) return;
    const auto& [function, place] = *observed_.gpu_questions.begin();
    const std::string reason = fmt::format("{} calls {}(), and a build has no GPU", place, function);
    found_.push_back({.key = "assume_gpu",
                      .value = "true",
                      .reason = reason,
                      .advice = printable("set `assume_gpu: true`: " + reason),
                      .is_guess = is_guessing_,
                      .purpose = Purpose::names_gpus});
  }

  void enable_kernels() {
    turn_cuda_on(observed_.settings);
    if (observed_.cuda_sources.empty()) {
      pass_sm(observed_.settings);
      assume_gpu();
    }
  }

  /// Kernels that the build skipped for want of a GPU are not these, though their text may be there too.
  void do_without_sm() {
    const bool has_texts = !observed_.kernel_texts.empty() && observed_.gpu_questions.empty();
    if (!has_texts && (observed_.cuda_sources.empty() || observed_.wheel.empty())) return;
    const std::string reason =
        has_texts ? fmt::format("the wheel compiles its kernels at run time, as {} shows",
                                observed_.kernel_texts.front())
                  : fmt::format("nvcc finds no kernel in {}", first_few(observed_.cuda_sources));
    found_.push_back({.key = "sm",
                      .value = "none",
                      .reason = reason,
                      .advice = printable("remove the row's `sm`, and waive no-gpu-code: " + reason)});
  }

  void add_from_log(Correction one) {
    if (one.key == "switches") enable_kernels();
    if (one.key == "switches" && !observed_.wheel.empty()) do_without_sm();
    if (one.key == "force_gencode" || one.key == "cmake") pass_sm(observed_.settings);
    if (one.key == "cmake" && !builder_.sm.empty())
      set({.kind = "cmake", .name = one.name}, one.value, one.reason, Purpose::names_gpus);
    const Corrections shared = one.key == "cuda_components" ? to_link_shared(one) : Corrections();
    if (!shared.empty()) one.advice += ", and " + shared.front().advice;
    found_.push_back(one);
    found_.insert(found_.end(), shared.begin(), shared.end());
  }

  /// NVIDIA's packages have no static libraries, so a build that wants one misses it even with the component.
  Corrections to_link_shared(const Correction& component) const {
    Corrections changes;
    for (const BuildSetting& setting : observed_.settings) {
      const Strings words = words_of(setting.name);
      const bool on = contains(words, "shared") || contains(words, "dynamic");
      const bool is_about_it = contains(words, component.name) || contains(component.missing, "_static");
      const bool is_static =
          on ? !means(true, setting.value) : contains(words, "static") && means(true, setting.value);
      if (!is_about_it || !is_static || has_word_of(setting.name, "negations") ||
          contains(setting.name, "BUILD_SHARED_LIBS"))
        continue;
      const std::string effect = component.name + " comes only as a shared library";
      if (const auto change = change_of(setting, value_for(on, setting), effect)) changes.push_back(*change);
    }
    return changes;
  }

  void drop_rejected_gpus() {
    const std::optional<model::Sm> rejected = model::parse_sm(observed_.rejected_gpu);
    if (!rejected || !builder_.sm.contains(*rejected)) return;
    const std::string reason = fmt::format("the code does not compile for {}", observed_.rejected_gpu);
    found_.push_back({.key = "sm",
                      .name = observed_.rejected_gpu,
                      .reason = reason,
                      .advice = reason + ", and was not refused for later GPUs: remove that one from `sm`"});
  }

  void skip_kernels() {
    for (const BuildSetting& setting : observed_.settings) {
      if (is_switch_against_cuda(setting.name) && !means(true, setting.value))
        set(setting, value_for(true, setting), "an sdist is made without CUDA");
      if (setting.name == "TORCH_CUDA_ARCH_LIST" && setting.value.empty() && !observed_.gpu_questions.empty())
        set(setting, "9.0", "any will do for an sdist, and without it setup.py asks for a GPU");
    }
  }

  /// A project that stops its own build often names the setting that it wants.
  void explain_by_settings(const std::string& text) {
    if (builder_.kind != model::WheelKind::extension && builder_.kind != model::WheelKind::core) return;
    std::vector<BuildSetting> named = observed_.settings;
    std::erase_if(named, [&](const BuildSetting& setting) { return !contains(text, setting.name); });
    turn_cuda_on(named);
    if (!gpus_in_list(observed_.gpus).includes({builder_.sm})) pass_sm(named);
    is_guessing_ = true;
    if (!builder_.sm.empty() && observed_.addresses.empty()) enable_kernels();
    is_guessing_ = false;
  }

  void compile_instead_of_downloading() {
    if (std::ranges::none_of(observed_.addresses, is_wheel_address)) return;
    for (const BuildSetting& setting : observed_.settings) {
      const std::string spaced = " " + join(words_of(setting.name), " ") + " ";
      const bool is_against = has_word_of(setting.name, "negations") && has_word_of(setting.name, "prebuilt");
      const bool is_for = contains_any(spaced, {" force build ", " from source ", " force compile "});
      if ((is_for || is_against) && !means(true, setting.value))
        set(setting, value_for(true, setting), "it compiles instead of downloading a wheel",
            Purpose::forces_a_build);
    }
  }

  /// Outside `init`, only the downloads of Python are noted. CMake and git print their addresses.
  void explain_download(const std::string& text) {
    compile_instead_of_downloading();
    std::string address = observed_.addresses.empty() ? "" : observed_.addresses.back();
    const bool is_offline = contains_any(
        lowercase(text), {"resolve host", "name resolution", "download failed", "failed to clone"});
    if (const std::size_t at = std::min(text.find("https://"), text.find("http://"));
        address.empty() && at != text.npos)
      address = text.substr(at, text.find_first_of(" \n\"'", at) - at);
    if (!is_offline && observed_.addresses.empty()) return;
    found_.push_back(
        {.advice = printable(fmt::format("a build has no network, and this one asks for {}: list that in "
                                         "`downloads`, or set `network: true`",
                                         address.empty() ? "a file" : hide_passwords(address)))});
  }

  void provide_downloads() {
    if (observed_.addresses.empty()) return;
    is_guessing_ = true;
    for (const BuildSetting& setting : observed_.settings) {
      if (setting.kind != "variable" && has_word_of(setting.name, "extras") && means(true, setting.value) &&
          !has_word_of(setting.name, "negations"))
        set(setting, value_for(false, setting), "no wheel needs it, and it downloads");
    }
    is_guessing_ = false;
    for (const std::string& address : observed_.addresses) {
      // git's requests and an index's pages are no files with a lasting hash.
      if (!is_wheel_address(address) && !contains(address, "/info/refs") && !address.ends_with('/') &&
          !has_password(address))
        found_.push_back(
            {.key = "downloads", .name = address, .reason = "the build asks for it", .group = "downloads"});
    }
  }

  const Observations& observed_;
  const BuilderFacts& builder_;
  Corrections found_;
  bool is_guessing_ = false;
};

}  // namespace

Corrections corrections_for(const Symptoms& symptoms, const Observations& observed,
                            const BuilderFacts& builder) {
  return Corrector(observed, builder).for_failure(symptoms);
}

Corrections precautions_for(const Observations& observed) { return Corrector(observed, {}).precautions(); }

}  // namespace tebuild::agent
