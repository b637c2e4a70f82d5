#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tebuild/agent/tasks.hpp"
#include "tebuild/model/target.hpp"

/// What each file of a wheel cost to compile, and how the files are spread over slices.
namespace tebuild::environment {

struct FileCost {
  std::string name;  // see agent::Compile
  std::string source;
  double seconds = 0;  // of CPU
  std::uint64_t peak_memory = 0;
  std::uint64_t size = 0;
};
using FileCosts = std::vector<FileCost>;

/// Only a whole build writes one, so slices that run in turn with one cache all read the same.
struct CostRecord {
  std::int64_t recorded = 0;  // milliseconds since 1970
  double fixed_seconds = 0;   // of CPU, for configuring, linking and what cannot be cached
  int jobs = 1;               // the compilers that ran at once
  FileCosts files;            // by name

  /// Of the files.
  double total_seconds() const;
};

/// Rows that differ only in Python or in their framework have the same. A rehearsal has its own.
fs::path costs_file(const fs::path& cache, const model::Project& project, const model::Target& target,
                    bool rehearsal = false);
/// A record without files, if there is none that can be read.
CostRecord read_costs(const fs::path& file);
void write_costs(const fs::path& file, const CostRecord& record);
/// As of now.
CostRecord costs_of(const std::vector<agent::Compile>& compiles, double fixed_seconds, int jobs);

/// The files of each slice, with sums as equal as the longest-first rule makes them.
std::vector<FileCosts> balance(FileCosts files, int slices);
/// For files that have no cost yet. The slices' counts differ by one at most.
std::vector<FileCosts> deal(std::vector<agent::Compile> compiles, int slices);
/// A build from an empty cache, on machines like the record's: in one job, or the slowest slice.
double longest_job_seconds(const CostRecord& record, int slices);
/// With the job that follows the slices.
double elapsed_seconds(const CostRecord& record, int slices);
/// What the recipe's `slices` comes to: 1 without the key.
int slice_count(const model::Recipe& recipe, const CostRecord& record);

}  // namespace tebuild::environment
