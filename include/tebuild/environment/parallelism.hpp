#pragma once

#include <cstdint>

#include "tebuild/agent/tasks.hpp"

namespace tebuild::environment {

/// What earlier builds of a wheel took. Zero means not known.
struct CompileHistory {
  std::uint64_t peak_memory = 0;  // of the largest single process
  int files = 0;
};

/// How many compilers run at once.
struct Parallelism {
  int jobs = 1;
  int nvcc_threads = 1;

  int compilers() const { return jobs * nvcc_threads; }
};

int rows_at_once(const agent::Machine& machine);
/// What the compilers of this many rows may take together.
std::uint64_t memory_for_compilers(const agent::Machine& machine, int rows);
/// jobs × threads fits both the cores and the memory.
Parallelism choose_parallelism(const agent::Machine& machine, const CompileHistory& history, int gpu_targets,
                               int rows);

CompileHistory read_history(const fs::path& file);
/// Keeps the larger of what is there and `seen`, since a warm build shows no compiler's peak.
void record_history(const fs::path& file, const CompileHistory& seen);

}  // namespace tebuild::environment
