#pragma once

#include <map>
#include <string>

#include "tebuild/github/repository.hpp"
#include "tebuild/publish/commands.hpp"
#include "tebuild/publish/holdings.hpp"

/// The wheels that users get today.
namespace tebuild::publish {

/// Downloads the file into a folder below `folder`, checks its hash, and returns its path.
fs::path fetch_copy(const PublishedCopy& copy, const fs::path& folder);

/// That of its build, or else what its name and its bytes in `file` tell.
model::Manifest manifest_of(const PublishedCopy& copy, const fs::path& file, const model::Target& target,
                            const model::Project& project, const std::string& version);

using VersionOfTag = std::function<std::string(const std::string&)>;
/// The tags of the releases of final versions, newest first. GitHub lists by date, which puts a backport
/// first.
Strings final_releases(const std::vector<github::Release>& all, const VersionOfTag& version_of);
/// Those of the project's repository that fit `project.tag`.
Strings final_releases(const PublishRequest& request, const model::Project& project);

struct PublishedWheels {
  std::string place;  // for messages
  std::string tag;
  std::string version;
  matrix::ReleaseMatrix release;                // as the file is for that version
  std::map<std::string, PublishedCopy> copies;  // by id

  /// Downloads a target's wheel into a folder below `downloads`. Returns its path and its manifest.
  std::pair<fs::path, model::Manifest> fetch(const model::Target& target, const fs::path& downloads) const;
};

/// Those of a release, from each of its destinations. The tag "latest" is the newest final version.
PublishedWheels wheels_of_release(PublishRequest request, std::string tag);

/// Those of the version that pip takes from a site of `tebuild index`.
PublishedWheels wheels_of_index(PublishRequest request, const std::string& url);

}  // namespace tebuild::publish
