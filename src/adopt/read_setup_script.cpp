#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "tebuild/adopt/cuda_names.hpp"
#include "tebuild/adopt/readers.hpp"
#include "tebuild/base/embedded.hpp"
#include "tebuild/model/framework.hpp"
#include "tebuild/model/spelling.hpp"

namespace tebuild::adopt {
namespace {

/// A place where a script reads an environment variable.
struct VariableUse {
  const Token* name = nullptr;
  std::string fallback;
  Tokens rest;  // of the script
};

std::vector<VariableUse> variable_uses(const Script& script) {
  std::vector<VariableUse> uses;
  for (const Call& call : script.calls()) {
    if (!contains(lowercase(call.start->text), "env") || call.arguments.empty() ||
        !call.arguments[0].is_string())
      continue;
    uses.push_back({call.arguments.data(), literal(script.argument(call, "default", 1)), call.rest});
  }
  const Tokens tokens = script.tokens();
  for (std::size_t i = 0; i + 4 < tokens.size(); ++i) {
    if (tokens[i].text.ends_with("environ") && tokens[i + 1].is("[") && tokens[i + 2].is_string())
      uses.push_back({&tokens[i + 2], "", tokens.subspan(i + 4)});
    if (tokens[i].is_string() && tokens[i + 1].is("in") && tokens[i + 2].text.ends_with("environ"))
      uses.push_back({&tokens[i]});
  }
  return uses;
}

/// The value that turns a switch on: the one that the script compares it with, as in `== "TRUE"`.
std::string value_for_on(const VariableUse& use) {
  static const Strings true_words = {"1", "true", "on", "yes", "y"};
  constexpr std::size_t longest_comparison = 8;  // .lower() in ("1"
  for (const Token& token : use.rest.first(std::min(use.rest.size(), longest_comparison))) {
    if (token.is_string() && contains(true_words, lowercase(token.text))) return token.text;
  }
  static const std::map<std::string, std::string> opposites = {
      {"FALSE", "TRUE"}, {"False", "True"}, {"false", "true"}, {"OFF", "ON"}};
  return opposites.contains(use.fallback) ? opposites.at(use.fallback) : "1";
}

/// `sm`, spelled like this list.
std::string sm_spelled_like(const std::string& list) {
  return fmt::format("{{sm{}{}}}", contains(list, ".") ? "|dotted" : "",
                     contains(list, ",") ? "|commas" : (contains(list, " ") ? "|spaces" : ""));
}

class SetupReader {
 public:
  SetupReader(const ProjectFiles& files, ProjectSurvey& survey) : files_(files), survey_(survey) {}

  void run() {
    const Script setup = files_.script("setup.py");
    read(setup);
    for (const std::string& module : imported_by(setup)) {
      const std::string file = replace_all(module, ".", "/") + ".py";
      if (!module.starts_with('.') && files_.has(file)) read(files_.script(file));
    }
    read_asset_name(setup);
    if (files_.pyproject("/build-system").is_null()) read_requirements(setup);
    const bool has_own_commands = setup.mention_of("cmdclass") != nullptr;
    survey_.compiles = survey_.compiles || (has_own_commands && has_native_sources(files_));
    if (runs_cmake_ && files_.has("CMakeLists.txt")) {
      read_cmake(files_, survey_);
    } else if (takes_gpu_list_) {
      survey_.ignores_sm.clear();
    } else if (!uses_cuda_extension_ && survey_.ignores_sm.empty()) {
      survey_.ignores_sm = "setup.py runs nvcc in its own way";
    }
    if (!gpu_probe_.empty() && !has_switch_) {
      survey_.warnings.push_back(gpu_probe_ +
                                 " looks for a GPU, which a build does not have. If it then skips its " +
                                 "kernels, give it a variable such as FORCE_CUDA, and set that under `env`");
    }
  }

 private:
  static Strings imported_by(const Script& script) {
    Strings modules;
    const Tokens tokens = script.tokens();
    for (std::size_t i = 0; i + 1 < tokens.size(); ++i) {
      const bool starts_line = i == 0 || tokens[i - 1].line < tokens[i].line;
      if (starts_line && (tokens[i].is("import") || tokens[i].is("from")) &&
          !contains(modules, tokens[i + 1].text))
        modules.push_back(tokens[i + 1].text);
    }
    return modules;
  }

  void read(const Script& script) {
    // A helper may serve the builds for several frameworks.
    const bool knows_framework = script.file() != "setup.py" && !survey_.other_framework.empty();
    for (const std::string& module : imported_by(script)) {
      const std::string top = module.substr(0, module.find('.'));
      if (!knows_framework) note_framework(survey_, top);
      if (top == "skbuild" || top == "cmake_build_extension") runs_cmake_ = true;
    }
    for (const Call& call : script.calls()) read_call(script, call);
    for (const VariableUse& use : variable_uses(script)) read_variable(script, use);
    for (const Token& token : script.tokens()) {
      if (token.is_string()) note_flags(survey_, script, token);
      if (token.is_string() && (token.text == "cmake" || token.text.starts_with("-DCMAKE_")))
        runs_cmake_ = true;
      if (token.is_word() && token.text.ends_with("CUDAExtension")) uses_cuda_extension_ = true;
      if (token.is_string() && token.text.ends_with(".cu") && fs::path(token.text).has_extension() &&
          !contains(token.text, "*"))
        survey_.has_kernels = true;
    }
    survey_.uses_cuda = survey_.uses_cuda || uses_cuda_extension_;
  }

  void read_call(const Script& script, const Call& call) {
    if (call.start->text.ends_with("cuda.is_available")) gpu_probe_ = script.place_of(*call.start);
    if (call.name.ends_with("Extension")) {
      survey_.compiles = true;
      note_import(survey_, literal(script.argument(call, "name", 0)));
      for (const std::string& library : strings_in(script.argument(call, "libraries")))
        note_component(survey_, library);
    }
    if (call.name != "setup") return;
    for (const char* keyword : {"ext_modules", "cffi_modules", "rust_extensions"}) {
      const Tokens modules = script.argument(call, keyword);
      const bool is_empty_list = modules.size() == 2 && modules[0].is("[");
      if (!modules.empty() && !is_empty_list) survey_.compiles = true;
    }
  }

  void read_variable(const Script& script, const VariableUse& use) {
    const std::string& name = use.name->text;
    if (!model::is_identifier(name)) return;
    const std::string place = script.place_of(*use.name);
    if (contains(name, "ARCH")) return read_gpu_variable(name, use, place);
    const bool is_switch = is_cuda_switch(name);
    has_switch_ = has_switch_ || is_switch;
    const std::string value = value_for_on(use);
    if ((!is_switch && !name.ends_with("FORCE_BUILD")) || value == use.fallback) return;
    const char* effect = is_switch ? "turns CUDA on" : "compiles instead of downloading a wheel";
    survey_.env.emplace(name, Setting{value, fmt::format("guess: {} ({})", effect, place), is_switch});
  }

  void read_gpu_variable(const std::string& name, const VariableUse& use, const std::string& place) {
    const bool is_assigned = use.rest.size() > 1 && use.rest[0].is("=");
    const model::SmList gpus = gpus_in_list(is_assigned ? use.rest[1].text : use.fallback);
    if (gpus.native.empty()) return;
    note_gpus(survey_, gpus, place);
    if (is_assigned) {
      survey_.ignores_sm = place + " chooses GPUs itself";
    } else if (name != "TORCH_CUDA_ARCH_LIST") {
      takes_gpu_list_ = true;
      survey_.env[name] = {sm_spelled_like(use.fallback), fmt::format("guess: its list of GPUs ({})", place),
                           true};
    }
  }

  void read_asset_name(const Script& setup) {
    if (setup.mention_of("cxx11abi") == nullptr) return;
    const model::Framework& framework = model::default_framework();
    const bool is_full =
        contains(files_.text_of("setup.py"), fmt::format("= f\"{{{}.__version__}}\"", framework.module));
    survey_.framework_in_asset_name = "{" + framework.placeholders.at(is_full ? "full" : "minor") + "}";
  }

  /// Without a [build-system] table, pip would install nothing that setup.py imports.
  void read_requirements(const Script& setup) {
    static const std::map<std::string, std::string> packages =
        nlohmann::json::parse(embedded_file("data/project-names.json")).at("build_packages");
    Strings wanted;
    for (const Call& call : setup.calls()) {
      if (call.name == "setup") wanted = strings_in(setup.argument(call, "setup_requires"));
    }
    for (const std::string& module : imported_by(setup)) {
      const auto package = packages.find(module.substr(0, module.find('.')));
      if (package != packages.end()) wanted.push_back(package->second);
    }
    Strings present = {"cmake", "ninja", "packaging", "setuptools", "wheel", model::default_framework().name};
    for (const std::string& text : wanted) {
      const auto requirement = packaging::parse_requirement(text);
      if (!requirement || contains(present, requirement->name) || contains(text, "{")) continue;
      present.push_back(requirement->name);
      survey_.build_requirements.push_back(text);
    }
  }

  const ProjectFiles& files_;
  ProjectSurvey& survey_;
  bool runs_cmake_ = false;
  bool uses_cuda_extension_ = false;
  bool takes_gpu_list_ = false;
  bool has_switch_ = false;
  std::string gpu_probe_;
};

}  // namespace

void read_setup_script(const ProjectFiles& files, ProjectSurvey& survey) { SetupReader(files, survey).run(); }

}  // namespace tebuild::adopt
