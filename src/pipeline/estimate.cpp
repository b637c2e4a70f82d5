#include "tebuild/pipeline/estimate.hpp"

#include <fmt/core.h>

#include "tebuild/base/error.hpp"
#include "tebuild/base/log.hpp"
#include "tebuild/environment/balance.hpp"
#include "tebuild/environment/cache_folder.hpp"

namespace tebuild::pipeline {
namespace {

environment::CostRecord costs_with_jobs(const Plan& plan, const BuildOptions& options) {
  environment::CostRecord record = recorded_costs(plan, options);
  if (options.jobs > 0) record.jobs = options.jobs;
  return record;
}

std::string how_to_fit(const PlannedTarget& planned, const BuildOptions& options, double limit_seconds) {
  constexpr int most_slices = 256;
  const environment::CostRecord record = costs_with_jobs(planned.plan, options);
  for (int slices = 2; slices <= most_slices; slices *= 2) {
    if (environment::longest_job_seconds(record, slices) <= limit_seconds)
      return fmt::format("set `slices: {}` for the wheel `{}`", slices, planned.plan.recipe().name);
  }
  return "no number of slices would fit, so raise --timeout";
}

}  // namespace

environment::CostRecord recorded_costs(const Plan& plan, const BuildOptions& options) {
  try {
    return environment::read_costs(environment::cost_files(environment::cache_path(options.engines),
                                                           plan.inputs.project, plan.target(),
                                                           plan.inputs.rehearsal)
                                       .own);
  } catch (const Error&) {
    return {};  // a dry run needs no cache folder
  }
}

std::optional<Estimate> estimate(const PlannedTarget& planned, const BuildOptions& options) {
  if (!planned.prebuilt.empty()) return std::nullopt;
  const environment::CostRecord record = costs_with_jobs(planned.plan, options);
  if (record.files.empty()) return std::nullopt;
  const int slices = environment::slice_count(planned.plan.recipe(), record);
  return Estimate{record.jobs, slices, environment::elapsed_seconds(record, 1),
                  environment::longest_job_seconds(record, slices),
                  environment::elapsed_seconds(record, slices)};
}

std::string estimate_text(const Estimate& estimate) {
  std::string text = fmt::format("{} from an empty cache, with {} compiler(s) at once",
                                 human_duration(estimate.unsliced_seconds), estimate.jobs);
  if (estimate.slices > 1)
    text += fmt::format("; {} in {} slices", human_duration(estimate.elapsed_seconds), estimate.slices);
  return text;
}

void warn_of_long_jobs(const std::vector<PlannedTarget>& targets, const BuildOptions& options,
                       double limit_seconds) {
  for (const PlannedTarget& planned : targets) {
    const std::optional<Estimate> expected = estimate(planned, options);
    if (!expected || expected->longest_job_seconds <= limit_seconds) continue;
    log::warning("{}: its {} would take about {} from an empty cache, and a job's limit is {}; {}",
                 planned.target.id, expected->slices > 1 ? "slowest slice" : "build",
                 human_duration(expected->longest_job_seconds), human_duration(limit_seconds),
                 how_to_fit(planned, options, limit_seconds));
  }
}

}  // namespace tebuild::pipeline
