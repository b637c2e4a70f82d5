#pragma once

#include "tebuild/pipeline/build_task.hpp"

/// A recipe's `downloads`. tebuild fetches them itself, so that the build's network can stay off.
namespace tebuild::pipeline {

/// Fetches those that the cache lacks, checks all of them, and adds them to the task.
void give_downloads(const Plan& plan, const StepContext& context, BuildTask& task);
/// The values of `Input::downloads`.
model::Variables recorded_downloads(const Plan& plan);

}  // namespace tebuild::pipeline
