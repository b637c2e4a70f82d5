#pragma once

#include <map>
#include <string>

#include "tebuild/publish/wheel_set.hpp"

/// The cores and companions that a release has already. A run that adds to it takes them as they are.
namespace tebuild::publish {

class PublishedFiles {
 public:
  void note(const std::string& id, model::PublishTo place, const std::string& url, const std::string& sha256);
  /// "ID=URL ID=URL", for those that each of their destinations has. "" if that would leave nothing to build.
  std::string argument(const matrix::ReleaseMatrix& release) const;

 private:
  std::map<std::string, std::map<model::PublishTo, std::string>> urls_;  // by id
};

/// Downloads the wheels that --published names into `folder`, and adds them to the set.
void add_published_wheels(const matrix::ReleaseMatrix& release, const matrix::Selection& selection,
                          const fs::path& folder, WheelSet& set);

}  // namespace tebuild::publish
