#pragma once

#include "tebuild/cli/command.hpp"
#include "tebuild/matrix/release_matrix.hpp"
#include "tebuild/pipeline/options.hpp"

namespace tebuild::cli {

/// The arguments that `wheel`, `shell`, `lock` and `image` share.
struct BuildArguments {
  std::string file;
  matrix::Selection selection;
  pipeline::BuildOptions options;
};

void add_cache_option(Command& command, environment::EngineOptions& options);
void add_engine_options(Command& command, environment::EngineOptions& options);
/// Those, the selection, and all else that decides a row's builder image.
void add_image_options(Command& command, BuildArguments& request);
/// What decides how a build's container runs.
void add_container_options(Command& command, pipeline::BuildOptions& options);

}  // namespace tebuild::cli
