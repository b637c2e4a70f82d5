#pragma once

#include <filesystem>
#include <string>

#include "tebuild/base/text.hpp"

namespace tebuild::builder {

/// Where builds run.
struct EngineOptions {
  std::string engine;  // docker or podman
  Strings remotes;     // ARCH=URL
  std::string base_image;
  std::string pull = "missing";
  Strings run_arguments;  // for the engine's `run`, in builds
  std::string memory;     // a limit for each container, as the engine spells it
  std::string cache;      // see cache_folder()
};

/// What is built, and how.
struct BuildOptions {
  EngineOptions engines;
  std::string out = "dist";
  std::string source;
  std::string method;
  std::string torch_index;
  std::string expected_version;
  std::string remote_cache;  // ccache's remote storage
  std::string gpu_test = "auto";
  std::string timeout;
  int jobs = 0;
  int parallel = 0;
  bool keep_going = false;
  bool rebuild = false;
  bool skip_smoke_test = false;
  bool locked = false;
  bool reuse_needs = false;
};

/// `--cache`, else `tebuild` in the user's cache folder.
std::filesystem::path cache_folder(const EngineOptions& options);
/// "90" and "90m" are minutes; "45s" and "5h" work too. Nothing is 0.
double timeout_seconds(const std::string& text);

}  // namespace tebuild::builder
