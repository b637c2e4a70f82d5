#include <fmt/core.h>

#include <set>

#include "tebuild/lint/checks.hpp"

namespace tebuild::lint {

void check_patches(const matrix::Expansion& expansion, config::Findings& findings) {
  const config::ReleaseFile& file = *expansion.file;
  std::set<std::string> seen;
  const auto check = [&](const model::Recipe& recipe, const model::Lookup& names) {
    for (const model::Template& patch : recipe.patches) {
      const std::optional<std::string> name = patch.try_expand(names);
      if (!name || !seen.insert(*name).second || fs::is_regular_file(file.project.folder / *name)) continue;
      findings.add(Severity::error, patch.where(), "missing-patch", fmt::format("there is no file {}", *name),
                   "give its path from the folder of the release file");
    }
  };
  for (const model::Target& target : expansion.wheels) {
    if (!target.recipe->patches.empty()) check(*target.recipe, model::lookup_in(file.project, target));
  }
  // The overrides for other versions match no row today.
  const model::Variables none;
  for (const config::WheelEntry& wheel : file.wheels) {
    for (const config::Override& change : wheel.overrides) check(change.settings, model::lookup_in(none));
  }
}

}  // namespace tebuild::lint
