#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace tebuild::builder {

/// What a container on an engine can use.
struct Machine {
  int cores = 1;
  std::uint64_t memory = 0;
  std::uint64_t disk = 0;
  bool shares_cache = false;  // the engine sees the caller's cache folder
};

/// What earlier builds of a wheel took. Zero means not known.
struct History {
  std::uint64_t peak_memory = 0;  // of the largest single process
  int files = 0;
};

struct Budget {
  int jobs = 1;
  int nvcc_threads = 1;
};

int rows_at_once(const Machine& machine);
/// jobs × threads fits both the cores and the memory.
Budget choose_budget(const Machine& machine, const History& history, int gpu_targets, int rows);

History read_history(const std::filesystem::path& file);
/// Keeps the larger of what is there and `seen`, since a warm build shows no compiler's peak.
void record_history(const std::filesystem::path& file, const History& seen);

}  // namespace tebuild::builder
