#pragma once

#include <optional>

#include "tebuild/environment/costs.hpp"
#include "tebuild/pipeline/planner.hpp"

namespace tebuild::pipeline {

/// How long a row would compile from an empty cache, by its recorded costs.
struct Estimate {
  int jobs = 1;  // compilers at once
  int slices = 1;
  double unsliced_seconds = 0;
  double longest_job_seconds = 0;  // with its slices
  double elapsed_seconds = 0;      // with its slices
};

environment::CostRecord recorded_costs(const Plan& plan, const BuildOptions& options);
/// Nothing if no costs are recorded.
std::optional<Estimate> estimate(const PlannedTarget& planned, const BuildOptions& options);
std::string estimate_text(const Estimate& estimate);
/// For each row whose longest job is over `limit_seconds`.
void warn_of_long_jobs(const std::vector<PlannedTarget>& targets, const BuildOptions& options,
                       double limit_seconds);

}  // namespace tebuild::pipeline
