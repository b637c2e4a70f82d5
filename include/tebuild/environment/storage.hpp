#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tebuild/environment/build_host.hpp"

/// Lists and removes what tebuild keeps on an engine and in its cache folder, and nothing else.
namespace tebuild::environment {

struct StorageEntry {
  std::string kind;
  std::string name;
  std::uint64_t size = 0;
};

/// As a table, or as JSON.
std::string describe(const std::vector<StorageEntry>& stored, bool as_json);

/// Layers and parts. The last entry is the parts' total, which counts shared files once.
std::vector<StorageEntry> list_images(BuildHost& host, agent::TaskLog& log);
/// Returns what it removed. What a running build uses stays, and so does the base unless `base_too`.
Strings prune_images(const container::Engine& engine, bool base_too);

std::vector<StorageEntry> list_cache(const fs::path& cache);
Strings prune_cache(const fs::path& cache);

}  // namespace tebuild::environment
