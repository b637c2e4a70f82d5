#include "tebuild/base/log.hpp"
#include "tebuild/model/names.hpp"
#include "tebuild/publish/findings.hpp"
#include "tebuild/publish/github/checks.hpp"
#include "tebuild/publish/github/release_state.hpp"
#include "tebuild/publish/published_name.hpp"

namespace tebuild::publish {

ReleaseState preflight_github(const model::Project& project, github::Repository& repository,
                              const ReleaseQuery& query, bool may_create) {
  Strings names = {checksums_asset, manifest_asset};
  for (const model::Target& target : query.targets) {
    names.push_back(published_name(project, target, query.version.empty() ? "0" : query.version));
    if (!github::keeps_asset_name(replace_all(replace_all(names.back(), "<", ""), ">", ""))) {
      throw Error(ExitCode::failed, "GitHub would rename " + printable(names.back()),
                  "keep the `asset` name to letters, digits and . _ - +");
    }
  }
  ReleaseState state = read_release_state(repository, query.tag, may_create);
  std::erase_if(names, [&](const std::string& name) { return github::find_asset(state.assets, name); });
  require_room(state, names.size());
  log::info("{} can take the {}", state.label, counted(query.targets.size(), "file"));
  return state;
}

}  // namespace tebuild::publish
