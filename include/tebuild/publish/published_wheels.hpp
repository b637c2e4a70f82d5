#pragma once

#include <map>
#include <string>

#include "tebuild/publish/commands.hpp"
#include "tebuild/publish/holdings.hpp"

/// The wheels that users get today.
namespace tebuild::publish {

/// Downloads the file into a folder below `folder`, checks its hash, and returns its path.
fs::path fetch_copy(const PublishedCopy& copy, const fs::path& folder);

/// The tags of the repository's releases of final versions, newest first.
Strings final_releases(const PublishRequest& request, const model::Project& project);

struct PublishedWheels {
  std::string place;  // for messages
  std::string tag;
  std::string version;
  matrix::ReleaseMatrix release;                // as the file is for that version
  std::map<std::string, PublishedCopy> copies;  // by id

  /// Downloads a target's wheel into a folder below `downloads`. Returns its path, and its build's manifest
  /// or else what its name tells.
  std::pair<fs::path, model::Manifest> fetch(const model::Target& target, const fs::path& downloads) const;
};

/// Those of a release, from each of its destinations. The tag "latest" is the newest final version.
PublishedWheels wheels_of_release(PublishRequest request, std::string tag);

/// Those of the version that pip takes from a site of `tebuild index`.
PublishedWheels wheels_of_index(PublishRequest request, const std::string& url);

}  // namespace tebuild::publish
