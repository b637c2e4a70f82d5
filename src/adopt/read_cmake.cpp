#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "tebuild/adopt/cuda_names.hpp"
#include "tebuild/adopt/readers.hpp"
#include "tebuild/model/framework.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::adopt {
namespace {

constexpr const char* gpu_variable = "CMAKE_CUDA_ARCHITECTURES";

bool has_word(Tokens tokens, std::string_view text) {
  return std::ranges::any_of(tokens, [&](const Token& token) { return token.text == text; });
}

bool is_on(std::string_view value) { return contains(Strings{"1", "on", "true", "yes"}, lowercase(value)); }
bool is_off(std::string_view value) {
  return contains(Strings{"", "0", "off", "false", "no"}, lowercase(value));
}

class CMakeReader {
 public:
  CMakeReader(const ProjectFiles& files, ProjectSurvey& survey)
      : files_(files), survey_(survey), has_own_kernels_(has_own_kernels(files)) {}

  void run() {
    survey_.compiles = true;
    std::vector<Script> scripts;
    for (const fs::path& file : files_.all()) {
      if (file.filename() != "CMakeLists.txt" && file.extension() != ".cmake") continue;
      if (!has_own_kernels_ || !is_vendored(file))
        scripts.push_back(files_.script(file, Script::Syntax::cmake));
    }
    read_given_options();
    for (const Script& script : scripts) read_options(script);
    // A vendored project is built with CUDA only if it has a switch for that.
    const bool reads_vendored = !switch_file_.empty() && is_vendored(switch_file_);
    for (const Script& script : scripts) {
      if (!is_unused(script.file()) && (reads_vendored || !is_vendored(script.file()))) read_commands(script);
    }
    survey_.builds_vendored_kernels = reads_vendored && survey_.uses_cuda;
  }

 private:
  /// The options that pyproject.toml, setup.py or cibuildwheel already set.
  void read_given_options() {
    const nlohmann::json& defines = files_.pyproject("/tool/scikit-build/cmake/define");
    for (const auto& [name, value] : defines.items()) {
      if (value.is_primitive()) given_[name] = value.is_string() ? text_in(value) : value.dump();
    }
    Strings words = texts_of(files_.pyproject("/tool/scikit-build/cmake/args"));
    for (std::string& text : strings_in(files_.script("setup.py").tokens())) words.push_back(std::move(text));
    for (const Settings* settings : {&survey_.env, &survey_.config_settings}) {
      for (const auto& [name, setting] : *settings) {
        if (name.starts_with("cmake.define.")) given_[name.substr(name.rfind('.') + 1)] = setting.value;
        for (std::string& word : split(replace_all(setting.value, ";", " "), ' '))
          words.push_back(std::move(word));
      }
    }
    for (const std::string& word : words) {
      if (word.starts_with("-D") && contains(word, "="))
        given_[word.substr(2, word.find_first_of(":=") - 2)] = word.substr(word.find('=') + 1);
    }
    if (!given_.contains(gpu_variable)) return;
    note_gpus(survey_, gpus_in_list(given_[gpu_variable]), "the project's CMake arguments");
    survey_.ignores_sm = fmt::format("the project's CMake arguments set {}", gpu_variable);
  }

  void define(const std::string& name, const std::string& value, const std::string& why, bool needs_cuda) {
    given_[name] = value;
    if (files_.has_backend("scikit_build_core")) {
      survey_.config_settings["cmake.define." + name] = {value, "guess: " + why, needs_cuda};
      return;
    }
    Setting& arguments = survey_.env["CMAKE_ARGS"];
    arguments.value += fmt::format("{}-D{}={}", arguments.value.empty() ? "" : " ", name, value);
    arguments.comment = "guess: CMake's options, if the build passes this variable on";
    arguments.needs_cuda = arguments.needs_cuda || needs_cuda;
  }

  void read_options(const Script& script) {
    for (const Call& call : script.calls()) {
      const Tokens arguments = call.arguments;
      const bool is_cached = call.name == "set" && arguments.size() > 3 && arguments[3].is("BOOL") &&
                             !has_word(arguments, "FORCE");
      if (arguments.empty() || (!is_cached && call.name != "option" && call.name != "cmake_dependent_option"))
        continue;
      const std::string& name = arguments[0].text;
      if (words_of(name).empty() || name.find_first_of("${}.") != std::string::npos) continue;
      const std::size_t position = is_cached ? 1 : 2;
      const std::string value = given_.contains(name)         ? given_[name]
                                : position < arguments.size() ? arguments[position].text
                                                              : "";
      read_option(script, call, value);
      if (is_off(given_.contains(name) ? given_[name] : value)) options_off_.insert(name);
    }
  }

  void read_option(const Script& script, const Call& call, const std::string& value) {
    const std::string& name = call.arguments[0].text;
    const bool is_gpu_switch = is_cuda_switch(replace_all(uppercase(name), "GPU", "CUDA")) &&
                               contains(uppercase(join(strings_in(call.arguments), " ")), "CUDA");
    // The file nearest to the top decides: those below it belong to other projects, or follow it.
    if ((is_cuda_switch(name) || is_gpu_switch) && (switch_file_.empty() || switch_file_ == script.file())) {
      switch_file_ = script.file();
      if (!is_on(value))
        define(name, "ON", fmt::format("turns CUDA on ({})", script.place_of(*call.start)), true);
    } else if (contains(words_of(name), "native") && !contains(words_of(name), "default") && !is_off(value) &&
               !contains(uppercase(name), "NO_")) {
      define(name, "OFF", fmt::format("ON needs CPUs like the builder's ({})", script.place_of(*call.start)),
             false);
    }
  }

  /// Whether a condition needs an option that is off, or is for another system.
  bool is_never_met(Tokens condition) const {
    if (has_word(condition, "OR") || has_word(condition, "NOT")) return false;
    return std::ranges::any_of(condition, [&](const Token& token) {
      return options_off_.contains(token.text) || token.is("WIN32") || token.is("MSVC") || token.is("APPLE");
    });
  }

  bool is_unused(const fs::path& file) const {
    return std::ranges::any_of(file, [&](const fs::path& name) {
      return unused_.contains(name.stem().string()) && !used_.contains(name.stem().string());
    });
  }

  void read_commands(const Script& script) {
    std::vector<Tokens> conditions;  // of the `if`s around a command
    for (const Call& call : script.calls()) {
      if (call.name == "if") conditions.push_back(call.arguments);
      if (!conditions.empty() && (call.name == "elseif" || call.name == "else"))
        conditions.back() = call.name == "else" ? Tokens() : call.arguments;
      if (!conditions.empty() && call.name == "endif") conditions.pop_back();
      if (call.arguments.empty()) continue;
      const bool is_skipped = std::ranges::any_of(conditions, [&](Tokens one) { return is_never_met(one); });
      if (call.name == "add_subdirectory" || call.name == "include")
        (is_skipped ? unused_ : used_).insert(fs::path(call.arguments[0].text).stem().string());
      if (is_skipped || call.name == "message" || call.name == "option") continue;
      read_command(script, call);
      read_gpus(script, call,
                std::ranges::any_of(conditions, [](Tokens one) { return has_word(one, gpu_variable); }));
    }
  }

  void read_command(const Script& script, const Call& call) {
    const std::string& first = call.arguments[0].text;
    if ((call.name == "project" || call.name == "enable_language") && has_word(call.arguments, "CUDA"))
      survey_.uses_cuda = true;
    if (call.name == "find_package") read_package(call.arguments);
    const bool downloads = call.name == "fetchcontent_declare" || call.name == "externalproject_add" ||
                           call.name == "cpmaddpackage" || (call.name == "file" && first == "DOWNLOAD");
    const bool is_search = script.file().filename().string().starts_with("Find");  // used only on request
    if (downloads && !is_search && survey_.download_origin.empty() && !is_vendored(script.file()))
      survey_.download_origin = script.place_of(*call.start);
    for (const Token& token : call.arguments) {
      note_flags(survey_, script, token);
      if (const std::size_t at = token.text.find("CUDA::"); at != std::string::npos)
        note_component(survey_, token.text.substr(token.text.find("::", at) + 2));
    }
  }

  void read_package(Tokens arguments) {
    const std::string package = lowercase(arguments[0].text);
    if (package == model::default_framework().name) survey_.uses_framework = true;
    note_component(survey_, package, !has_word(arguments, "REQUIRED"));
    if (package != "cudatoolkit" && package != "cuda") return;
    survey_.uses_cuda = true;
    if (arguments.size() < 2) return;
    const Strings ends = split(replace_all(arguments[1].text, "...", " "), ' ');  // 12.0...<13
    if (ends.empty() || !packaging::is_dotted_number(ends[0])) return;
    note_range(survey_.cuda, has_word(arguments, "EXACT") ? "==" + packaging::minor_version(ends[0]) + ".*"
                                                          : ">=" + ends[0]);
    if (ends.size() > 1) note_range(survey_.cuda, (ends[1].starts_with('<') ? "" : "<=") + ends[1]);
  }

  /// `is_default` is for a command that runs only if the variable is not set.
  void read_gpus(const Script& script, const Call& call, bool is_default) {
    if (!call.name.starts_with("set") && call.name != "list") return;
    const auto name = std::ranges::find_if(call.arguments, [](const Token& token) {
      return token.is(gpu_variable) || token.is("CUDA_ARCHITECTURES");
    });
    if (name == call.arguments.end() || name + 1 == call.arguments.end() ||
        contains(name[1].text, gpu_variable))
      return;
    const std::string place = script.place_of(*call.start);
    for (auto value = name + 1; value != call.arguments.end() && !gpus_in_list(value->text).native.empty();
         ++value)
      note_gpus(survey_, gpus_in_list(value->text), place);
    // CUDAARCHS, which every build has, counts only once CUDA is enabled. By then the default is set.
    if (name->is(gpu_variable) && !given_.contains(gpu_variable))
      define(gpu_variable, "{sm}", fmt::format("instead of its own GPUs ({})", place), true);
    if (!is_default && !has_word(call.arguments, "CACHE") && !is_off(name[1].text) &&
        survey_.ignores_sm.empty())
      survey_.ignores_sm = place + " chooses GPUs itself";
  }

  const ProjectFiles& files_;
  ProjectSurvey& survey_;
  bool has_own_kernels_;
  std::map<std::string, std::string> given_;
  std::set<std::string> options_off_;
  fs::path switch_file_;
  std::set<std::string> used_;  // the names of the folders and files that other files add
  std::set<std::string> unused_;
};

}  // namespace

void read_cmake(const ProjectFiles& files, ProjectSurvey& survey) { CMakeReader(files, survey).run(); }

}  // namespace tebuild::adopt
