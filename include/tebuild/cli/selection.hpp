#pragma once

#include <string>

#include "tebuild/cli/command.hpp"
#include "tebuild/publish/wheel_set.hpp"

namespace tebuild::cli {

inline constexpr const char* default_release_file = "tebuild.yaml";

/// Adds FILE, --wheel, --only, --set, --id and --profile. An empty `file` becomes tebuild.yaml.
void add_selection_options(Command& command, std::string& file, matrix::Selection& selection);
/// Adds --waive, for the commands that check wheels.
void add_waive_option(Command& command, Strings& rules);

/// Adds all of those, and the options that say which files `publish` and `index` take.
void add_wheel_set_options(Command& command, std::string& file, matrix::Selection& selection,
                           publish::WheelSetOptions& set);

}  // namespace tebuild::cli
