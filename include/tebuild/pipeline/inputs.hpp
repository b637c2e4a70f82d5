#pragma once

#include <vector>

#include "tebuild/model/record.hpp"
#include "tebuild/pipeline/steps.hpp"

/// The record of what a run asks of a target, and of what a build then used.
namespace tebuild::pipeline {

/// The inputs that do not depend on this machine's engine. `earlier` is the record that these will be
/// compared with, whose packages are looked up in the lock file.
model::Record portable_inputs(const PlannedTarget& planned, const std::vector<Outcome>& needs,
                              const model::Record& earlier);
/// All inputs of a build in this run.
model::Record asked_inputs(const StepContext& context, const model::Record& earlier);
/// Those, with the packages that were installed.
model::Record used_inputs(const Artifact& artifact, const StepContext& context);

}  // namespace tebuild::pipeline
