#pragma once

#include <string>

#include "tebuild/cli/options.hpp"

/// --missing and --ref, for the commands that take them.
namespace tebuild::cli {

/// Adds --missing, and --repository unless the command has its own.
void add_missing_option(Command& command, matrix::Selection& selection, bool with_repository = true);
/// Adds those and --ref.
void add_old_release_options(Command& command, BuildArguments& request);

/// Loads the release file for a command that builds, and completes `options` from --missing and --ref. With
/// `downloads`, the published wheels that the rows need are fetched.
matrix::ReleaseMatrix load_to_build(const BuildArguments& request, pipeline::BuildOptions& options,
                                    bool downloads);

/// The tag of --missing, or else the one that the last `tebuild wheel` into this folder had.
std::string tag_to_backfill(const matrix::Selection& selection, const fs::path& out);

/// Prints the releases that `workflow.backfill` would add to, as a matrix.
ExitCode print_releases_to_backfill(const std::string& file, const matrix::Selection& selection,
                                    bool github_output);

}  // namespace tebuild::cli
