#include "tebuild/adopt/readers.hpp"
#include "tebuild/model/framework.hpp"
#include "tebuild/model/providers.hpp"

namespace tebuild::adopt {
namespace {

/// The top-level names.
Strings imported_by(const Script& script) {
  Strings modules;
  const Tokens tokens = script.tokens();
  for (std::size_t i = 0; i + 1 < tokens.size(); ++i) {
    const bool starts_line = i == 0 || tokens[i - 1].line < tokens[i].line;
    if (starts_line && (tokens[i].is("import") || tokens[i].is("from")))
      modules.push_back(tokens[i + 1].text.substr(0, tokens[i + 1].text.find('.')));
  }
  return modules;
}

/// Without a [build-system] table, pip would install nothing that setup.py imports.
void read_requirements(const Script& setup, ProjectSurvey& survey) {
  Strings wanted;
  for (const Call& call : setup.calls()) {
    if (call.name == "setup") wanted = strings_in(setup.argument(call, "setup_requires"));
  }
  for (const std::string& module : imported_by(setup)) wanted.push_back(model::package_of(module));
  Strings present = {"cmake", "ninja", "packaging", "setuptools", "wheel"};
  for (const model::Framework& framework : model::frameworks()) present.push_back(framework.name);
  for (const std::string& text : wanted) {
    const auto requirement = packaging::parse_requirement(text);
    if (!requirement || contains(text, "{") || (contains(present, requirement->name) && !contains(text, "<")))
      continue;
    present.push_back(requirement->name);
    survey.wheel["build_requires"][text] = {.comment = "guess: setup.py needs it"};
  }
}

}  // namespace

void read_setup_script(const ProjectFiles& files, ProjectSurvey& survey) {
  const Script setup = files.script("setup.py");
  const Strings modules = imported_by(setup);
  for (const std::string& module : modules) note_framework(survey, module);
  survey.setup_imports_framework = contains(modules, model::default_framework().module);
  survey.compiles = contains(modules, "skbuild");
  if (files.pyproject("/build-system").is_null()) read_requirements(setup, survey);
  for (const Call& call : setup.calls()) {
    if (call.name.ends_with("Extension")) {
      survey.compiles = true;
      survey.uses_cuda = survey.uses_cuda || call.name == "CUDAExtension";
      survey.imports.push_back(literal(setup.argument(call, "name", 0)));
    }
    for (const char* keyword : {"ext_modules", "cffi_modules", "rust_extensions"}) {
      const Tokens extensions = call.name == "setup" ? setup.argument(call, keyword) : Tokens();
      const bool is_empty_list = extensions.size() == 2 && extensions[0].is("[");
      if (!extensions.empty() && !is_empty_list) survey.compiles = true;
    }
  }
  if (contains(strings_in(setup.tokens()), "FORCE_CUDA"))
    survey.wheel["env"].emplace("FORCE_CUDA", Setting{"1", "guess: it turns CUDA on (setup.py)", true});
  if (contains(join(strings_in(setup.tokens()), " "), ".whl"))
    survey.warnings.emplace_back(may_download_a_wheel);
}

}  // namespace tebuild::adopt
