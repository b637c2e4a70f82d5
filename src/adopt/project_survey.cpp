#include "tebuild/adopt/project_survey.hpp"

#include <algorithm>
#include <cctype>

#include "tebuild/adopt/cuda_names.hpp"
#include "tebuild/adopt/readers.hpp"
#include "tebuild/model/framework.hpp"
#include "tebuild/model/providers.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::adopt {
namespace {

/// Whether the backend, as it is set up, only copies files.
bool has_pure_backend(const ProjectFiles& files) {
  if (files.has_backend("hatchling")) {
    return files.pyproject("/tool/hatch/build/hooks").is_null() &&
           files.pyproject("/tool/hatch/build/targets/wheel/hooks").is_null();
  }
  if (files.has_backend("poetry")) return files.pyproject("/tool/poetry/build").is_null();
  if (files.has_backend("pdm")) return !files.has("pdm_build.py");
  if (files.has_backend("setuptools")) {
    return files.pyproject("/tool/setuptools/ext-modules").is_null() &&
           files.pyproject("/tool/setuptools/cmdclass").is_null();
  }
  return files.has_backend("flit") || files.has_backend("uv_build");
}

void read_build_files(const ProjectFiles& files, ProjectSurvey& survey) {
  if (files.has_backend("scikit_build_core") || files.has_backend("py_build_cmake")) {
    read_cmake(files, survey);
  } else if (files.has_backend("mesonpy")) {
    read_meson(files, survey);
  } else if (files.has("setup.py")) {
    read_setup_script(files, survey);
  } else {
    survey.compiles = !has_pure_backend(files) && has_native_sources(files);
  }
}

/// A project that only copies files needs none of what its texts may mention.
ProjectSurvey as_pure_python(const ProjectSurvey& survey) {
  return {.has_build_file = survey.has_build_file,
          .name = survey.name,
          .name_is_guess = survey.name_is_guess,
          .repository = survey.repository,
          .python = survey.python,
          .arches = {"x86_64"},
          .python_abi = PythonAbi::none,
          .build_requirements = survey.build_requirements,
          .warnings = {"found nothing to compile, so the file has one row and no CUDA"}};
}

}  // namespace

bool Supported::in_range(const std::string& version) const {
  // A series such as 3.9 is supported if one of its releases is: `>=3.9.2` allows it.
  const std::string numbers = packaging::leading_numbers(version, 3);
  const bool is_series = numbers == packaging::minor_version(numbers);
  return std::ranges::any_of(
      Strings{numbers, is_series ? numbers + ".99" : numbers}, [&](const auto& release) {
        const auto parsed = packaging::parse_version(release);
        return !parsed ||
               std::ranges::all_of(range, [&](const auto& clause) { return clause.allows(*parsed); });
      });
}

void note_framework(ProjectSurvey& survey, const std::string& name) {
  for (const model::Framework& framework : model::frameworks()) {
    if (name != framework.module) continue;
    if (&framework == &model::default_framework()) {
      survey.uses_framework = true;
    } else {
      survey.other_framework = framework.name;
    }
  }
}

void note_gpus(ProjectSurvey& survey, const model::SmList& gpus, const std::string& origin) {
  if (survey.gpus.native.empty()) survey.gpus_origin = origin;
  survey.gpus.add(gpus);
}

void note_flags(ProjectSurvey& survey, const Script& script, const Token& text) {
  if (text.text.starts_with("-l")) note_component(survey, text.text.substr(2));
  if (!chooses_gpus(text.text)) return;
  note_gpus(survey, gpus_in_flags(text.text), script.place_of(text));
  if (survey.ignores_sm.empty()) survey.ignores_sm = script.place_of(text) + " chooses GPUs itself";
}

void note_component(ProjectSurvey& survey, std::string_view header_or_library, bool is_optional) {
  const std::string component = model::component_of(header_or_library);
  if (!component.empty())
    (is_optional ? survey.optional_components : survey.cuda_components).insert(component);
}

void note_range(Supported& supported, std::string_view specifiers) {
  for (const std::string& clause : split(specifiers, ',')) {
    const auto parsed = packaging::parse_specifiers(clause);
    if (parsed && !parsed->empty()) supported.range.push_back(parsed->front());
  }
}

void note_import(ProjectSurvey& survey, const std::string& module) {
  const auto is_allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.'; };
  if (!module.empty() && std::ranges::all_of(module, is_allowed) && !contains(survey.imports, module))
    survey.imports.push_back(module);
}

ProjectSurvey survey_project(const fs::path& folder) {
  const auto has = [&](const char* name) { return fs::is_regular_file(folder / name); };
  if (!has("setup.py") && !has("pyproject.toml")) return {};
  const ProjectFiles files(folder);
  ProjectSurvey survey{.has_build_file = true, .arches = {"x86_64", "aarch64"}};
  read_metadata(files, survey);
  read_cibuildwheel(files, survey);
  read_build_files(files, survey);
  if (survey.compiles) {
    read_sources(files, survey);
  } else {
    survey = as_pure_python(survey);
  }
  read_packages(files, survey);
  if (survey.uses_framework) {
    survey.other_framework.clear();
    const model::Framework& framework = model::default_framework();
    // Its libraries are found only once it is loaded.
    survey.imports.insert(survey.imports.begin(), framework.module);
    for (const std::string& component : framework.cuda_components) {
      survey.cuda_components.erase(component);
      survey.optional_components.erase(component);
    }
  }
  for (const std::string& component : survey.cuda_components) survey.optional_components.erase(component);
  return survey;
}

}  // namespace tebuild::adopt
