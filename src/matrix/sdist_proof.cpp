#include "tebuild/matrix/sdist_proof.hpp"

#include <algorithm>
#include <tuple>

#include "tebuild/matrix/expansion.hpp"
#include "tebuild/model/placeholders.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/packaging/requirement.hpp"

namespace tebuild::matrix {
namespace {

/// Where a `package` is left out, only the build can tell it, so the same folder of the same source counts.
bool is_wheel_of(const model::Project& project, const model::Target& sdist, const model::Target& row) {
  const model::Recipe& ours = *sdist.recipe;
  const model::Recipe& theirs = *row.recipe;
  if (theirs.kind == model::WheelKind::sdist || !theirs.prebuilt.empty()) return false;
  if (ours.package.empty() || theirs.package.empty())
    return ours.source == theirs.source && ours.directory == theirs.directory;
  const auto package_of = [&](const model::Target& target) {
    return packaging::normalize_name(model::placeholder(project, target, "package").value_or(""));
  };
  return package_of(sdist) == package_of(row);
}

bool needs(const ReleaseMatrix& release, const model::Target& user, const std::string& id) {
  return std::ranges::any_of(user.needs, [&](const std::string& needed) {
    const auto other = std::ranges::find(release.universe, needed, &model::Target::id);
    return needed == id || (other != release.universe.end() && needs(release, *other, id));
  });
}

}  // namespace

const model::Target* row_to_prove(const ReleaseMatrix& release, const model::Target& sdist,
                                  model::Arch arch) {
  if (sdist.recipe->kind != model::WheelKind::sdist) return nullptr;
  const auto merit = [&](const model::Target& row) {
    const std::string on_pypi = cuda_on_pypi(release, row, name_of(row.arch().value_or(arch)));
    return std::tuple(
        !row.is_companion(), std::ranges::count(release.targets, row.id, &model::Target::id),
        !release.expansion->is_filtered_out[static_cast<std::size_t>(&row - release.universe.data())],
        !row.values.has("image"), row.arch().value_or(arch) == arch, !row.cuda().empty(),
        on_pypi.empty() || packaging::has_version_prefix(on_pypi, packaging::minor_version(row.cuda())));
  };
  const model::Target* best = nullptr;
  for (const model::Target& row : release.universe) {
    // A row that waits for the sdist cannot be rehearsed before the sdist is done.
    if (!is_wheel_of(release.project, sdist, row) || needs(release, row, sdist.id)) continue;
    if (best == nullptr || merit(row) > merit(*best)) best = &row;
  }
  return best;
}

}  // namespace tebuild::matrix
