#include <algorithm>

#include "tebuild/pipeline/build_task.hpp"
#include "tebuild/pipeline/console.hpp"
#include "tebuild/pipeline/estimate.hpp"

namespace tebuild::pipeline::steps {
namespace {

/// The elapsed time in which some compile ran that a slice could have done.
double seconds_of_misses(std::vector<agent::Compile> compiles) {
  std::ranges::sort(compiles, {}, &agent::Compile::started);
  double seconds = 0;
  double covered_until = 0;
  for (const agent::Compile& one : compiles) {
    if (one.hit || !one.uncached.empty()) continue;
    seconds += std::max(one.ended - std::max(one.started, covered_until), 0.0);
    covered_until = std::max(covered_until, one.ended);
  }
  return seconds;
}

/// Only a job of the workflow starts on a new machine, and has that machine for one wheel.
bool is_job_of_workflow(const StepContext& context) {
  return on_github_actions() && context.run.options.reuse_needs && context.planned.selected &&
         !context.planned.serves_proof;
}

void note_job_times(Artifact& artifact, const StepContext& context) {
  environment::JobTimes& job = artifact.costs.job;
  const bool is_hosted = sys::environment("RUNNER_ENVIRONMENT") == "github-hosted";
  job.runner_seconds = is_hosted ? environment::hosted_runner_seconds : 0;
  job.whole_seconds =
      job.runner_seconds + context.run.stopwatch.seconds() - seconds_of_misses(artifact.compiles);
  if (job.cores > 0) return;
  const agent::Machine machine = context.host.machine(context.log);
  const int asked = context.run.options.jobs;
  job.cores = asked > 0 ? asked : machine.cores;
  job.memory = asked > 0 ? 0 : environment::memory_for_compilers(machine, 1);
  job.slice_seconds = job.whole_seconds;
}

}  // namespace

Artifact record_costs(Artifact artifact, const StepContext& context) {
  if (is_job_of_workflow(context)) {
    note_job_times(artifact, context);
  } else if (artifact.compiles.empty()) {
    return artifact;
  }
  artifact.costs.gpu_targets = static_cast<int>(artifact.plan.target().sm().size());
  const environment::CostFiles files = cost_files_of(artifact.plan, context.run.options);
  for (const fs::path& file : {files.own, files.of_wheel}) environment::write_costs(file, artifact.costs);
  return artifact;
}

}  // namespace tebuild::pipeline::steps
