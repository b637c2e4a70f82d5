#pragma once

#include <memory>

#include "tebuild/agent/runner.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::agent {

/// The container in which a target's latest build or test ran, in case the target fails.
struct LastContainer {
  container::Engine engine;
  Sandbox sandbox;  // its `kept` is the container
  Activity activity;
  /// Links to the files that it mounts, under their whole paths. Most of those files are scratch, and it
  /// cannot start again without them.
  std::shared_ptr<sys::TemporaryFolder> mounted;
  bool has_secret = false;  // in its request
  bool has_failed = false;  // the agent itself reported a failure
};

}  // namespace tebuild::agent
