#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "tebuild/publish/github/release_state.hpp"
#include "tebuild/publish/pypi/package_index.hpp"
#include "tebuild/publish/wheel_set.hpp"

/// The cores and companions that a release has already. A run that adds to it takes them as they are.
namespace tebuild::publish {

class PublishedFiles {
 public:
  void look_on_pypi(const model::Project& project, PackageIndex& index,
                    const std::vector<model::Target>& targets, const std::string& version);
  /// Counts only an asset that pip can download: a public one, under its installable name.
  void look_on_github(const model::Project& project, github::Repository& repository,
                      const ReleaseState& state, const std::vector<model::Target>& targets,
                      const std::string& version);

  /// "ID=URL ID=URL", for those that each of their destinations has. "" if that would leave nothing to build.
  std::string argument(const matrix::ReleaseMatrix& release) const;

 private:
  std::map<std::string, std::map<model::PublishTo, std::string>> urls_;  // by id
};

/// Downloads the wheels that --published names into `folder`, and adds them to the set.
void add_published_wheels(const matrix::ReleaseMatrix& release, const matrix::Selection& selection,
                          const std::filesystem::path& folder, WheelSet& set);

}  // namespace tebuild::publish
