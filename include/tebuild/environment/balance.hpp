#pragma once

#include "tebuild/environment/costs.hpp"

/// How a wheel's files are spread over slices.
namespace tebuild::environment {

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
