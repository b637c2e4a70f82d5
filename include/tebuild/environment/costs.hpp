#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tebuild/agent/tasks.hpp"
#include "tebuild/model/target.hpp"

/// What each file of a wheel cost to compile, and how long the wheel's job took.
namespace tebuild::environment {

struct FileCost {
  std::string name;  // see agent::Compile
  std::string source;
  double seconds = 0;  // of CPU
  std::uint64_t peak_memory = 0;
  std::uint64_t size = 0;
  int gpu_targets = 0;
  bool reads_python = false;
  /// What one process needed for a tenth of the CPU time, for two tenths, and so on. Only nvcc's are known.
  std::vector<std::uint64_t> memory_levels;

  /// Those, or else the peak alone.
  std::span<const std::uint64_t> levels() const;
  std::uint64_t usual_memory() const;
};
using FileCosts = std::vector<FileCost>;

/// What a build measured of itself as a job of the workflow. Elsewhere, `cores` stays 0.
struct JobTimes {
  int cores = 0;
  std::uint64_t memory = 0;   // for compilers
  double runner_seconds = 0;  // of any job, before and after tebuild runs
  double slice_seconds = 0;   // that, installing and the build, without the compiles that can be cached
  double whole_seconds = 0;   // that, and all steps after the build
};

/// No slice writes costs, so slices that run in turn with one cache all read the same.
struct CostRecord {
  std::int64_t recorded = 0;  // milliseconds since 1970
  double fixed_seconds = 0;   // of CPU, for configuring, linking and what cannot be cached
  int jobs = 1;               // the compilers that ran at once
  FileCosts files;            // by name
  int gpu_targets = 0;        // the length of the row's `sm`
  bool is_listing = false;    // the files were only listed, so their seconds are weights
  JobTimes job;

  /// The CPU time of all files.
  double total_seconds() const;
};

/// The two files that can tell a row's costs. A rehearsal has its own.
struct CostFiles {
  fs::path own;       // rows that differ only in Python or in their framework have the same
  fs::path of_wheel;  // has the costs of the wheel's latest row, or else the list of its files
};
CostFiles cost_files(const fs::path& cache, const model::Project& project, const model::Target& target,
                     bool rehearsal);

/// An empty record, if there is none that can be read.
CostRecord read_costs(const fs::path& file);
void write_costs(const fs::path& file, const CostRecord& record);
/// The row's own record, or else its wheel's, scaled to the row's GPU targets.
CostRecord expected_costs(const CostFiles& files, const model::Target& target);

/// A record of these compiles, stamped with the present time.
CostRecord costs_of(const std::vector<agent::Compile>& compiles, double fixed_seconds, int jobs);
/// The same for compiles that have not run. A CUDA file weighs most, and the source's size breaks ties.
CostRecord listing_of(std::vector<agent::Compile> compiles);

}  // namespace tebuild::environment
