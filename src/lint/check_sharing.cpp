#include <fmt/core.h>

#include <map>
#include <set>

#include "tebuild/lint/checks.hpp"
#include "tebuild/model/names.hpp"
#include "tebuild/model/placeholders.hpp"
#include "tebuild/repair/row.hpp"
#include "tebuild/source/pyproject.hpp"

namespace tebuild::lint {
namespace {

/// Such as `torch=={torch}`, which is expanded once, for the row that is built.
void check_shared_requirements(const config::ReleaseFile& file, const model::Target& row,
                               config::Findings& findings) {
  for (const model::Template& written : row.recipe->shipping.requirements) {
    const std::string requirement = model::expand_loosely(written, file.project, row);
    for (const model::Target& tuple : row.served) {
      const std::optional<std::string> why = repair::contradiction(
          {.target = tuple, .framework_version = tuple.framework_version()}, requirement);
      if (!why || written.placeholders().empty()) continue;  // `check_packages` reports a fixed one
      findings.add(Severity::error, written.where(), "bad-value",
                   fmt::format("{}, which shares the wheel of {}", *why, row.id),
                   "widen it, or set `pin_torch: true` instead");
      break;
    }
  }
}

/// The tag that the row's settings or its project fix, whichever Python builds it.
class FixedTags {
 public:
  explicit FixedTags(const model::Project& project) : project_(project) {}

  source::PythonTag of(const model::Target& row) {
    if (source::PythonTag tag = source::python_tag_in(row.recipe->config_settings); !tag.tags.empty())
      return tag;
    const auto [known, is_new] = by_folder_.try_emplace(
        model::source_of(project_, row) + "/" + model::expand_loosely(row.recipe->directory, project_, row));
    if (is_new) known->second = source::declared_python_tag(known->first);
    return known->second;
  }

 private:
  const model::Project& project_;
  std::map<std::string, source::PythonTag> by_folder_;
};

/// The row's file name, as it would be on one fixed Python.
std::string name_without_python(const model::Project& project, model::Target row) {
  row.values.set("python_tag", "any");
  row.values.set("abi_tag", "any");
  return row.recipe->name + "/" + model::predicted_asset(project, row);
}

}  // namespace

void check_sharing(const matrix::Expansion& expansion, const Positions& targets, config::Findings& findings) {
  const config::ReleaseFile& file = *expansion.file;
  for (const std::size_t position : targets) {
    const model::Target& row = expansion.targets()[position];
    if (!row.recipe || row.recipe->shared_by.empty()) continue;
    const auto refuse = [&](std::string message, std::string fix) {
      findings.add(Severity::error, row.recipe->place_of("shared_by"), "bad-value", std::move(message),
                   std::move(fix));
    };
    if (row.recipe->kind != model::WheelKind::extension) {
      refuse(fmt::format("`shared_by` is for extensions, and \"{}\" already serves every Python",
                         row.recipe->name),
             "remove `shared_by`, or give the wheel `kind: extension`");
      continue;
    }
    for (const std::string& key : row.recipe->shared_by) {
      if (key.empty() || key == "python" || key == row.framework().name) continue;
      refuse(fmt::format("`shared_by` names {}, and \"{}\" is built against {}", key, row.recipe->name,
                         row.framework().name),
             fmt::format("write {} there, or set `framework: {}`", row.framework().name, key));
    }
    check_shared_requirements(file, row, findings);
  }
}

void check_unshared(const matrix::Expansion& expansion, config::Findings& findings) {
  const config::ReleaseFile& file = *expansion.file;
  FixedTags fixed(file.project);
  std::map<std::string, const model::Target*> first_with_name;
  std::set<std::string> reported;
  for (const model::Target& row : expansion.wheels) {
    const model::Recipe& recipe = *row.recipe;
    if (recipe.kind != model::WheelKind::extension || !recipe.prebuilt.empty() || row.shares_python() ||
        row.python().ends_with('t') || reported.contains(recipe.name))
      continue;
    const source::PythonTag tag = fixed.of(row);
    if (tag.tags.empty()) continue;
    const model::Target& first =
        *first_with_name.emplace(tag.tags + name_without_python(file.project, row), &row).first->second;
    if (first.python() == row.python()) continue;
    reported.insert(recipe.name);
    findings.add(Severity::warning, recipe.where, "unshared-wheel",
                 fmt::format("{} tags its wheel {} on every Python, so {} and {} would build the same file",
                             tag.origin, tag.tags, first.id, row.id),
                 "add python to the wheel's `shared_by`, to build it once and test it on each");
  }
}

}  // namespace tebuild::lint
