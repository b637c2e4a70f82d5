#pragma once

#include "tebuild/environment/options.hpp"
#include "tebuild/model/own_files.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::environment {

/// `--cache`, else `tebuild` in the user's cache folder. Makes nothing.
fs::path cache_path(const EngineOptions& options);

/// The cache folder, opened for one run. Opening it removes the scratch space of runs that were killed.
class CacheFolder {
 public:
  explicit CacheFolder(const EngineOptions& options);

  const fs::path& path() const { return path_; }
  /// Removed when the run ends.
  const fs::path& scratch() const { return scratch_.path(); }

 private:
  fs::path path_;
  sys::TemporaryFolder scratch_;
};

}  // namespace tebuild::environment
