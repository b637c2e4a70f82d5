#pragma once

#include <optional>

#include "tebuild/environment/release_plan.hpp"
#include "tebuild/pipeline/planner.hpp"

namespace tebuild::pipeline {

environment::CostFiles cost_files_of(const Plan& plan, const BuildOptions& options);
/// The row's recorded costs, or else those of another row of its wheel, or else the list of its files.
environment::CostRecord expected_costs_of(const Plan& plan, const BuildOptions& options);

/// How long a row would compile from an empty cache, by its own recorded costs.
struct Estimate {
  int jobs = 1;  // compilers at once
  int slices = 1;
  double unsliced_seconds = 0;
  double longest_job_seconds = 0;  // with its slices
  double elapsed_seconds = 0;      // with its slices
};
std::string estimate_text(const Estimate& estimate);

/// What a dry run says of time: for each row, and for the workflow of all selected ones.
class Forecast {
 public:
  /// `limit_seconds` is the longest that a job may build.
  Forecast(const matrix::ReleaseMatrix& release, const BuildOptions& options, double limit_seconds);

  /// Nothing if no costs are recorded.
  std::optional<Estimate> estimate(const PlannedTarget& planned) const;
  /// Warns of each row whose longest job is over the limit.
  void warn_of_long_jobs(const std::vector<PlannedTarget>& targets) const;

  /// The lines of the whole release, each with its label.
  std::vector<std::pair<std::string, Strings>> fields() const;
  agent::Json json() const;

 private:
  double cpu_seconds() const;
  /// The wheels whose costs are guessed.
  Strings guessed_wheels() const;

  const BuildOptions& options_;
  environment::ReleaseSettings settings_;
  environment::ReleasePlan plan_;
  environment::Limit limit_;
  std::map<std::string, int> slices_;  // by the id of a row
};

}  // namespace tebuild::pipeline
