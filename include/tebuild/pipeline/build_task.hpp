#pragma once

#include "tebuild/pipeline/steps.hpp"

/// The container in which a project is built, for `wheel` and for `shell`.
namespace tebuild::pipeline {

std::filesystem::path history_file(const std::filesystem::path& cache, const Plan& plan);
/// `--jobs`, or else what fits the machine beside the other rows.
environment::Parallelism parallelism_for(const Plan& plan, const StepContext& context);

struct BuildTask {
  agent::BuildRequest request;
  agent::Sandbox sandbox;
};

BuildTask build_task(const Artifact& artifact, const environment::Parallelism& parallelism,
                     const StepContext& context);

/// Calls `attempt` again with fewer jobs after a memory kill, and once with what the backend says is missing.
void with_retries(Artifact& artifact, environment::Parallelism& parallelism, const StepContext& context,
                  const std::function<void()>& attempt);
/// What a build or a slice listed in its output folder.
std::vector<agent::Compile> read_compiles(const std::filesystem::path& output);

}  // namespace tebuild::pipeline
