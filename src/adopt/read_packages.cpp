#include <algorithm>
#include <iterator>
#include <utility>

#include "tebuild/adopt/readers.hpp"
#include "tebuild/packaging/requirement.hpp"

namespace tebuild::adopt {
namespace {

namespace fs = std::filesystem;

/// The packages that are not inside another: the one with the project's name, or those nearest to the top.
Strings top_packages(const ProjectFiles& files, const std::string& namesake) {
  static const Strings not_shipped = {"build_tools", "ci", "csrc", "setup_helpers", "tools", "utils"};
  Strings packages;
  fs::path parent;
  for (const fs::path& file : files.all()) {
    const fs::path folder = file.parent_path();
    const std::string name = folder.filename().string();
    if (file.filename() != "__init__.py" || name.empty() || is_vendored(file) ||
        contains(not_shipped, name) ||
        (folder.has_parent_path() && files.has(folder.parent_path() / "__init__.py")))
      continue;
    if (packaging::normalize_name(name) == namesake) return {name};
    if (packages.empty()) parent = folder.parent_path();
    if (folder.parent_path() == parent && std::distance(folder.begin(), folder.end()) <= 2)
      packages.push_back(name);
  }
  return packages;
}

Strings cmake_modules(const ProjectFiles& files) {
  const Script script = files.script("CMakeLists.txt", Script::Syntax::cmake);
  Strings modules;
  for (const Call& call : script.calls()) {
    const bool adds_module = call.name.ends_with("_add_module") ||
                             (call.name.starts_with("python") && call.name.ends_with("_add_library"));
    if (adds_module && !call.arguments.empty()) modules.push_back(call.arguments[0].text);
  }
  return modules;
}

}  // namespace

void read_packages(const ProjectFiles& files, ProjectSurvey& survey) {
  const std::string namesake = packaging::normalize_name(survey.name);
  // A package may load its binary late or never, so the smoke test imports the binaries by name too.
  const Strings extension_modules = std::exchange(survey.imports, {});
  for (const std::string& folder : texts_of(files.pyproject("/tool/scikit-build/wheel/packages")))
    note_import(survey, fs::path(folder).filename().string());
  if (survey.imports.empty()) {
    for (const std::string& package : top_packages(files, namesake)) note_import(survey, package);
  }
  for (const std::string& module : extension_modules) note_import(survey, module);
  if (survey.imports.empty()) {
    for (const std::string& module : cmake_modules(files)) note_import(survey, module);
  }
  if (survey.imports.empty()) note_import(survey, namesake);
}

}  // namespace tebuild::adopt
