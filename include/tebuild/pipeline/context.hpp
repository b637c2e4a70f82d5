#pragma once

#include <mutex>

#include "tebuild/environment/host_pool.hpp"
#include "tebuild/pipeline/options.hpp"
#include "tebuild/source/snapshot.hpp"
#include "tebuild/sys/clock.hpp"

namespace tebuild::pipeline {

/// What the builds of one command share. Safe to share between threads.
class BuildContext {
 public:
  BuildContext(const BuildOptions& chosen, environment::LockFile lock,
               environment::HostPool::Connect connect = {});

  /// The snapshot as a tar file. The first row that needs it completes it.
  fs::path source_archive(const source::Snapshot& source, agent::TaskLog& log);

  const BuildOptions& options;
  environment::HostPool hosts;
  sys::Stopwatch stopwatch;

 private:
  std::timed_mutex mutex_;
};

}  // namespace tebuild::pipeline
