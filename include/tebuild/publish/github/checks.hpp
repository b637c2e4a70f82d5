#pragma once

#include <string>
#include <vector>

#include "tebuild/github/repository.hpp"
#include "tebuild/publish/audit.hpp"
#include "tebuild/publish/github/records.hpp"
#include "tebuild/publish/github/release_state.hpp"

/// The two looks at a GitHub release that only read: one before the builds, one after publishing.
namespace tebuild::publish {

struct ReleaseQuery {
  std::string tag;
  std::string version;  // "" where it is not known
  std::vector<model::Target> targets;
};

/// Throws unless the tag's release can take an asset for each target.
ReleaseState preflight_github(const model::Project& project, github::Repository& repository,
                              const ReleaseQuery& query, bool may_create);

/// Is each target on the release, whole, and at the address that an installer asks for?
Audit audit_github(const matrix::ReleaseMatrix& release, github::Repository& repository,
                   const ReleaseQuery& query);

}  // namespace tebuild::publish
