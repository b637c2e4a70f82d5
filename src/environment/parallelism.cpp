#include "tebuild/environment/parallelism.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>

#include "tebuild/sys/files.hpp"

namespace tebuild::environment {
namespace {

constexpr double gib = 1 << 30;
/// Few files of a large CUDA library or extension take more, and one that runs out is compiled again.
constexpr double unknown_peak = 3 * gib;
constexpr double peak_margin = 1.2;
/// A row's Python, with its framework imported.
constexpr double row_overhead = 0.75 * gib;
constexpr double memory_for_a_row = 8 * gib;
constexpr int most_rows = 4;

}  // namespace

int rows_at_once(const agent::Machine& machine) {
  const auto by_memory = static_cast<int>(static_cast<double>(machine.memory) / memory_for_a_row);
  return std::clamp(std::min(machine.cores, by_memory), 1, most_rows);
}

std::uint64_t memory_for_compilers(const agent::Machine& machine, int rows) {
  return static_cast<std::uint64_t>(std::max(static_cast<double>(machine.memory) - rows * row_overhead, 1.0));
}

Parallelism choose_parallelism(const agent::Machine& machine, const CompileHistory& history, int gpu_targets,
                               int rows) {
  const double each =
      history.peak_memory > 0 ? peak_margin * static_cast<double>(history.peak_memory) : unknown_peak;
  const auto room = static_cast<double>(memory_for_compilers(machine, rows));
  const int compilers = std::clamp(static_cast<int>(room / each), 1, std::max(machine.cores, 1));
  // Files are the better unit of work. Threads only take up the cores that too few files leave idle.
  const int threads =
      history.files > 0 ? std::clamp(compilers / (history.files * rows), 1, std::max(gpu_targets, 1)) : 1;
  return {compilers / threads, threads};
}

CompileHistory read_history(const fs::path& file) {
  CompileHistory history;
  std::ifstream stream(file);
  return stream >> history.peak_memory >> history.files ? history : CompileHistory{};
}

void record_history(const fs::path& file, const CompileHistory& seen) {
  const CompileHistory known = read_history(file);
  sys::write_file(file, fmt::format("{} {}\n", std::max(known.peak_memory, seen.peak_memory),
                                    std::max(known.files, seen.files)));
}

}  // namespace tebuild::environment
