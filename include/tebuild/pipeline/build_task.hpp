#pragma once

#include "tebuild/pipeline/steps.hpp"
#include "tebuild/repair/row.hpp"

/// The container in which a project is built, for `wheel` and for `shell`.
namespace tebuild::pipeline {

fs::path history_file(const fs::path& cache, const Plan& plan);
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
std::vector<agent::Compile> read_compiles(const fs::path& output);

/// The name that its tagged file has on the release.
std::string asset_of(const Artifact& artifact);
/// The result refers to `artifact`, whose image must be ready.
repair::Row row_of(const Artifact& artifact);
/// Whether the agent rewrites the wheel after the build. Other repairs change only its metadata and tags.
inline bool needs_repair_task(const Plan& plan) {
  return plan.packages.find(environment::PartRole::repair) != nullptr;
}

}  // namespace tebuild::pipeline
