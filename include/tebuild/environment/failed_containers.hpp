#pragma once

#include <string>

#include "tebuild/agent/runner.hpp"
#include "tebuild/environment/cache_folder.hpp"

/// The stopped containers of rows that failed, in which `tebuild shell --failed` opens a shell. Each has a
/// record in the cache folder, which also says on which engine it is.
namespace tebuild::environment {

/// Those of every cache folder.
Strings failed_container_names(const container::Engine& engine);
/// Whether the user's arguments gave it a secret, which the engine would show for as long as it stays.
bool was_given_secret(const container::Container& container);
/// Takes the container from its owner, and removes the oldest beyond `most`. `log` tells one row's failures
/// from another's. Returns the container's key.
std::string keep_failed(const agent::LastContainer& last, const fs::path& log, const fs::path& cache,
                        int most);
/// Removes those of the row with this log, or with an empty path all. One with an open shell stays.
void remove_failed(const fs::path& cache, const fs::path& log = {});
/// Returns the shell's exit code. With a `script`, it runs that instead of reading the terminal.
int reopen_failed(const std::string& key, const std::string& script, const CacheFolder& cache);

}  // namespace tebuild::environment
