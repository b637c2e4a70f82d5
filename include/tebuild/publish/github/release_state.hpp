#pragma once

#include <optional>
#include <string>

#include "tebuild/github/repository.hpp"
#include "tebuild/model/target.hpp"

namespace tebuild::publish {

/// A tag's release as it stands.
struct ReleaseState {
  std::string label;                       // "acme/demo@v1.0"
  std::optional<github::Release> release;  // none only where it may be created
  github::Assets assets;
};

/// OWNER/NAME: the one that is `stated`, else the project's, else GITHUB_REPOSITORY. Throws if there is none.
std::string repository_name(const model::Project& project, const std::string& stated);

std::string release_label(const github::Repository& repository, const std::string& tag);

/// Only reads. Throws if the tag has no release, unless `may_create` and the tag itself exists.
/// A rolling tag names no commit, so GitHub may make it.
ReleaseState read_release_state(github::Repository& repository, const std::string& tag, bool may_create,
                                bool is_rolling = false);

/// Throws unless the release can be changed, and has room for `more` assets.
void require_room(const ReleaseState& state, std::size_t more);

}  // namespace tebuild::publish
