#pragma once

#include <string>

#include "tebuild/cli/command.hpp"
#include "tebuild/matrix/release_matrix.hpp"
#include "tebuild/pipeline/options.hpp"
#include "tebuild/publish/wheel_set.hpp"

namespace tebuild::cli {

inline constexpr const char* default_release_file = "tebuild.yaml";

/// Adds FILE, --wheel, --only, --set, --id and --profile. An empty `file` becomes tebuild.yaml.
void add_selection_options(Command& command, std::string& file, matrix::Selection& selection);
/// This very command line, narrowed to one target.
Strings command_for(const std::string& id);
/// Adds --waive, for the commands that check wheels.
void add_waive_option(Command& command, Strings& rules);

/// Adds all of those, and the options that say which files `publish` and `index` take.
void add_wheel_set_options(Command& command, std::string& file, matrix::Selection& selection,
                           publish::WheelSetOptions& set);

/// What the lock file, if there is one, will not do for the selected rows on their runners.
Diagnostics check_lock_for_runners(const fs::path& release_file, const matrix::Selection& selection);

/// The arguments that `wheel`, `shell`, `lock` and `image` share.
struct BuildArguments {
  std::string file;
  matrix::Selection selection;
  pipeline::BuildOptions options;
};

void add_cache_option(Command& command, environment::EngineOptions& options);
void add_engine_options(Command& command, environment::EngineOptions& options);
/// Those, and where the source, the needed wheels and the framework come from.
void add_input_options(Command& command, BuildArguments& request);
/// Those, the selection and --out: all that decides a row's builder image.
void add_image_options(Command& command, BuildArguments& request);
/// What decides how a build's container runs.
void add_container_options(Command& command, pipeline::BuildOptions& options);
void add_keep_failed_option(Command& command, pipeline::BuildOptions& options);

}  // namespace tebuild::cli
