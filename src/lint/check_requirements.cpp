#include "tebuild/lint/requirements.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "tebuild/config/waivers.hpp"
#include "tebuild/lint/checks.hpp"
#include "tebuild/model/placeholders.hpp"
#include "tebuild/packaging/requirement.hpp"
#include "tebuild/repair/row.hpp"
#include "tebuild/source/pyproject.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/wheel/metadata.hpp"

namespace tebuild::lint {
namespace {

struct Declaration {
  std::string requirement;
  std::string origin;
};

/// The texts of a list that is written out after `install_requires =`. Any other list is not certain.
Strings literal_requirements(const std::string& script) {
  Strings requirements;
  const std::size_t name = script.find("install_requires");
  const std::size_t start =
      name == std::string::npos ? name : script.find_first_not_of("= ", script.find('=', name));
  if (start == std::string::npos || script[start] != '[') return {};
  for (std::size_t at = start;
       (at = script.find_first_of("\"'#]", at + 1)) != std::string::npos && script[at] != ']';) {
    const std::size_t end = script.find(script[at] == '#' ? '\n' : script[at], at + 1);
    if (end == std::string::npos) break;
    if (script[at] != '#') requirements.push_back(script.substr(at + 1, end - at - 1));
    at = end;
  }
  return requirements;
}

std::vector<Declaration> declarations_in(const fs::path& folder) {
  std::vector<Declaration> found;
  const auto add = [&](const char* origin, const Strings& requirements) {
    for (const std::string& text : requirements)
      found.push_back({std::string(trim(text.substr(0, text.find(" #")))), origin});
  };
  const auto text_of = [&](const char* name) {
    return fs::is_regular_file(folder / name) ? sys::read_file(folder / name) : "";
  };
  try {
    const nlohmann::json tables = source::read_pyproject_tables(folder);
    add("pyproject.toml", tables.value("/project/dependencies"_json_pointer, Strings()));
    add("[build-system]", tables.value("/build-system/requires"_json_pointer, Strings()));
    add("setup.cfg", source::read_setup_cfg(folder)["options.install_requires"]);
    add("setup.py", literal_requirements(text_of("setup.py")));
    if (contains_any(text_of("setup.py"), {"\"requirements.txt\"", "'requirements.txt'"}))
      add("requirements.txt", split(text_of("requirements.txt"), '\n'));
    add("PKG-INFO", wheel::header_values(text_of("PKG-INFO"), "Requires-Dist"));
  } catch (const std::exception&) {
    return found;  // the build reports a file that cannot be read
  }
  return found;
}

bool replaces(const model::Templates& requirements, const model::Target& row) {
  return std::ranges::any_of(requirements, [&](const model::Template& text) {
    return packaging::requirement_name(text.text()) == row.framework().name;
  });
}

void check_rows_against(const config::ReleaseFile& file, const std::vector<model::Target>& rows,
                        const FolderOf& folder_of, config::Findings& findings) {
  std::map<fs::path, std::vector<Declaration>> by_folder;
  for (const model::Target& row : rows) {
    if (!row.recipe || row.framework_version().empty() || !row.recipe->prebuilt.empty() ||
        replaces(row.recipe->shipping.requirements, row))
      continue;
    const auto [declared, is_new] = by_folder.try_emplace(folder_of(row));
    if (is_new && !declared->first.empty()) declared->second = declarations_in(declared->first);
    for (const auto& [requirement, origin] : declared->second) {
      if (packaging::requirement_name(requirement) != row.framework().name ||
          (origin == "[build-system]" && !row.recipe->build_requirements.empty()))
        continue;
      const auto why =
          repair::contradiction({.target = row, .framework_version = row.framework_version()}, requirement);
      if (!why) continue;
      findings.add(
          Severity::warning, row.recipe->where, "excluded-torch",
          fmt::format("the project's requirement {} ({} of {})", printable(*why), origin, file.project.name),
          fmt::format("use a {} that it allows; or, if the code works with this one, widen it in the project "
                      "or in `requires`",
                      row.framework().name));
      break;
    }
  }
}

}  // namespace

void check_requirements(const matrix::Expansion& expansion, config::Findings& findings) {
  const model::Project& project = expansion.file->project;
  const auto folder_of = [&](const model::Target& row) {
    return fs::path(model::source_of(project, row)) /
           model::expand_loosely(row.recipe->directory, project, row);
  };
  check_rows_against(*expansion.file, expansion.wheels, folder_of, findings);
}

Diagnostics check_requirements(const matrix::ReleaseMatrix& release, const std::vector<model::Target>& rows,
                               const FolderOf& folder_of) {
  const config::ReleaseFile& file = *release.expansion->file;
  config::Findings findings(file.document);
  check_rows_against(file, rows, folder_of, findings);
  return unwaived(file, findings.all());
}

}  // namespace tebuild::lint
