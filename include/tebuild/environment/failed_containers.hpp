#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "tebuild/agent/last_container.hpp"
#include "tebuild/environment/cache_folder.hpp"

/// The stopped containers of rows that failed, in which `tebuild shell --failed` opens a shell. Each has a
/// record in the cache folder, which also says on which engine it is.
namespace tebuild::environment {

/// Those of every cache folder.
Strings failed_container_names(const container::Engine& engine);
/// The bytes that each of them takes on its engine, by name.
std::map<std::string, std::uint64_t> failed_container_sizes(const container::Engine& engine);

struct KeepLimits {
  int most = 0;    // of one cache folder
  int spared = 0;  // the newest, which stay whatever room they take
};
/// Takes the container from its owner, and removes older ones to stay within the limits. `log` tells one
/// row's failures from another's. Returns the container's key, or throws the reason why it cannot stay.
std::string keep_failed(const agent::LastContainer& last, const fs::path& log, const fs::path& cache,
                        const KeepLimits& limits);
/// Removes those of the row with this log, or with an empty path all, and any that has expired. One with an
/// open shell stays.
void remove_failed(const fs::path& cache, const fs::path& log = {});
/// Returns the shell's exit code. With a `script`, it runs that instead of reading the terminal.
int reopen_failed(const std::string& key, const std::string& script, const CacheFolder& cache);

}  // namespace tebuild::environment
