#include "tebuild/pipeline/planner.hpp"

#include <map>
#include <utility>

#include "tebuild/matrix/expansion.hpp"
#include "tebuild/model/nightly.hpp"
#include "tebuild/model/placeholders.hpp"
#include "tebuild/packaging/version.hpp"

namespace tebuild::pipeline {
namespace {

/// Extensions come first, since they have the `torch_index`. A tuple may have none.
std::vector<model::Target> users_of(const matrix::Expansion& expansion, const model::Target& core) {
  std::vector<model::Target> users;
  for (const model::Target& wheel : expansion.wheels) {
    if (contains(wheel.needs, core.id)) users.push_back(wheel);
  }
  for (std::size_t i = 0; i < expansion.wheels.size(); ++i) {
    if (expansion.wheels[i].id != core.id) continue;
    for (const std::uint32_t tuple : expansion.wheel_tuples[i])
      users.emplace_back(expansion.tuples[tuple]).recipe = core.recipe;
  }
  return users;
}

}  // namespace

std::vector<environment::FrameworkRow> oldest_users(const matrix::ReleaseMatrix& release,
                                                    const model::Target& core, model::Arch engine_arch) {
  if (!core.is_core()) return {};
  std::map<std::pair<std::string, std::string>, model::Target> oldest;  // by framework and CUDA
  for (const model::Target& user : users_of(*release.expansion, core)) {
    // The framework of a row's own image is on no index.
    if (user.framework_version().empty() || user.values.has("image")) continue;
    if (user.framework_version() == model::newest_nightly) continue;  // not selected, so not settled
    model::Target& best = oldest.try_emplace({user.framework().name, user.cuda()}, user).first->second;
    if (std::is_lt(packaging::compare_versions(user.framework_version(), best.framework_version())))
      best = user;
  }
  std::vector<environment::FrameworkRow> rows;
  rows.reserve(oldest.size());
  for (const auto& [key, user] : oldest) {
    rows.push_back({user, model::placeholders(release.project, user),
                    matrix::cuda_on_pypi(release, user, name_of(user.arch().value_or(engine_arch)))});
  }
  return rows;
}

}  // namespace tebuild::pipeline
