#include "tebuild/adopt/project_survey.hpp"

#include <algorithm>

#include "tebuild/adopt/readers.hpp"
#include "tebuild/model/framework.hpp"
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

/// The index is not asked, since another project may have the name there.
std::string sign_of_pypi(const ProjectFiles& top, const std::string& name) {
  if (top.has("PKG-INFO")) return "it came as an sdist";
  const std::string plain = packaging::normalize_name(name, '-');
  for (const char* file : {"README.md", "README.rst", "README"}) {
    const std::string text = replace_all(lowercase(top.text_of(file)), "_", "-") + "\n";
    for (const char* before : {"pypi.org/project/", "/pypi/v/", "badge.fury.io/py/", "pip install "}) {
      for (const char after : std::string_view("\n\r `/).?[=")) {
        if (contains(text, before + plain + after)) return std::string(file) + " says that it is there";
      }
    }
  }
  std::error_code absent;
  for (const fs::path& file : fs::directory_iterator(top.folder() / ".github/workflows", absent)) {
    if (contains_any(top.text_of(file), {"pypi-publish", "twine upload", "uv publish"}))
      return "a workflow uploads there";
  }
  return {};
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
    survey.uses_framework = survey.uses_framework || &framework == &model::default_framework();
    survey.other_framework = survey.uses_framework ? "" : framework.name;
  }
}

void note_range(Supported& supported, std::string_view specifiers) {
  for (const std::string& clause : split(specifiers, ',')) {
    const auto parsed = packaging::parse_specifiers(clause);
    if (parsed && !parsed->empty()) supported.range.push_back(parsed->front());
  }
}

void treat_as_pure_python(ProjectSurvey& survey) {
  survey.compiles = survey.uses_framework = survey.uses_cuda = survey.has_kernels = false;
  survey.other_framework.clear();
  survey.arches = {"x86_64"};
  survey.python_abi = PythonAbi::none;
  std::erase_if(survey.wheel, [](const auto& key) { return key.first != "build_requires"; });
  survey.warnings = {"found nothing to compile, so the file has one row and no CUDA"};
}

ProjectSurvey survey_project(const Layout& layout) {
  if (!has_build_file(layout.top / layout.directory)) return {.layout = layout};
  const ProjectFiles files(layout.top / layout.directory);
  const ProjectFiles top = layout.directory.empty() ? files : ProjectFiles(layout.top);
  ProjectSurvey survey{.layout = layout, .has_build_file = true, .arches = {"x86_64", "aarch64"}};
  read_metadata(files, survey);
  read_cibuildwheel(files, survey);
  const bool runs_cmake = files.has_backend("scikit_build_core") || files.has_backend("py_build_cmake");
  if (files.has("setup.py") && !runs_cmake && !files.has_backend("mesonpy")) {
    read_setup_script(files, survey);
    survey.compiles =
        survey.compiles || (contains(files.text_of("setup.py"), "cmdclass") && has_native_sources(top));
  } else {
    survey.compiles = runs_cmake || (!has_pure_backend(files) && has_native_sources(top));
  }
  if (survey.compiles) read_sources(top, survey);
  if (!survey.compiles) treat_as_pure_python(survey);
  read_packages(files, survey);
  survey.pypi_origin = sign_of_pypi(top, survey.name);
  // An sdist has only its own folder, and meson makes one only with compilers, which a companion lacks.
  survey.has_sdist = !survey.pypi_origin.empty() && layout.directory.empty() && !files.has_backend("mesonpy");
  if (!survey.pypi_origin.empty() && !survey.has_sdist)
    survey.warnings.emplace_back("the file has no sdist, since a companion could not make a whole one");
  return survey;
}

}  // namespace tebuild::adopt
