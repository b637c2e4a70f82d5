#pragma once

#include <functional>
#include <vector>

#include "tebuild/pipeline/steps.hpp"

namespace tebuild::pipeline {

/// Brings each target to its verified end: built, found up to date, reused or fetched. There is one outcome
/// for each, whatever happens. `on_failure` hears of each failure as it happens.
std::vector<Outcome> build_all(const std::vector<PlannedTarget>& targets, BuildContext& run,
                               const std::function<void(const Outcome&)>& on_failure);

/// Prepares a target's builder image, and hands it over with what a step would get.
void with_image(const PlannedTarget& planned, const std::vector<Outcome>& needs, BuildContext& run,
                const std::function<void(const Artifact&, const StepContext&)>& use);

}  // namespace tebuild::pipeline
