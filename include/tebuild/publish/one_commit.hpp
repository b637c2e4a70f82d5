#pragma once

#include <string>
#include <vector>

#include "tebuild/publish/wheel_set.hpp"

/// A release comes from one commit and one release file. Only a known difference counts.
namespace tebuild::publish {

struct PublishedBuilds {
  std::vector<model::Manifest> manifests;  // of the files that will stand beside the new ones
  model::Variables new_hashes;             // of the files that are sent, by id
  std::string tag_commit;                  // as the release's host knows it, or ""
};

/// Reports, with `severity`, each file of this version that was built from another commit, from a tree with
/// uncommitted changes or, if it is published, for another recipe. What could not be compared is reported as
/// unverified. Without a tag, only uncommitted changes count.
Diagnostics check_one_commit(const matrix::ReleaseMatrix& release, const WheelSet& set,
                             const std::string& tag, const PublishedBuilds& published, Severity severity);

/// The commit that a build recorded, or "".
std::string commit_of(const model::Manifest& manifest);

}  // namespace tebuild::publish
