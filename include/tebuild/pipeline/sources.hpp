#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "tebuild/environment/host_pool.hpp"
#include "tebuild/matrix/release_matrix.hpp"
#include "tebuild/pipeline/options.hpp"
#include "tebuild/source/pyproject.hpp"
#include "tebuild/source/snapshot.hpp"

namespace tebuild::pipeline {

/// The sources of one run's targets. Each is read once, however many targets share it.
class Sources {
 public:
  /// The files are copied into `scratch`, which a dry run leaves empty.
  Sources(const matrix::ReleaseMatrix& release, const BuildOptions& options, fs::path scratch)
      : release_(release), options_(options), scratch_(std::move(scratch)) {}

  /// Without `hosts`, an sdist on an index is not fetched, and its snapshot has no folder.
  std::shared_ptr<const source::Snapshot> of(const model::Target& target, environment::HostPool* hosts);

  /// Refuses a directory that is not a Python project. `id` is for the message.
  source::Pyproject pyproject_in(const source::Snapshot& source, const std::string& directory,
                                 const std::string& id);
  /// The version that the project's metadata states without running any of its code, or "".
  std::string static_version(const source::Snapshot& source, const std::string& directory);

 private:
  std::string origin_of(const model::Target& target) const;
  /// That of --ref, or else the tag of --missing. "" for the source as it is.
  std::string ref_for(const std::string& origin) const;
  std::shared_ptr<const source::Snapshot> patched(const source::Snapshot& source,
                                                  const model::Target& target);
  bool is_built(const source::Snapshot& source, const std::string& origin) const;
  source::SnapshotOptions snapshot_options(const std::string& origin) const;
  source::Snapshot read(const std::string& origin, const model::Target& target,
                        environment::HostPool* hosts) const;
  void check(const source::Snapshot& source, const model::Recipe& recipe);

  const matrix::ReleaseMatrix& release_;
  const BuildOptions& options_;
  fs::path scratch_;
  std::map<std::string, std::shared_ptr<const source::Snapshot>> snapshots_;  // by origin
  std::map<std::string, const model::Recipe*> first_users_;                   // of sdists, likewise
  std::map<Strings, std::shared_ptr<const source::Snapshot>> patched_;        // by source and patches
  std::map<fs::path, source::Pyproject> pyprojects_;
  std::map<fs::path, std::string> versions_;
  std::mutex mutex_;  // builds ask for a pyproject again when they change their plan
};

}  // namespace tebuild::pipeline
