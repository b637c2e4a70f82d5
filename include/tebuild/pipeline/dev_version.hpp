#pragma once

#include <vector>

#include "tebuild/pipeline/steps.hpp"

/// A dev version is given to the finished wheel. The build does not see it, so it shares its objects with a
/// release.
namespace tebuild::pipeline {

/// The value of `PlanInputs::dev_packages`, as far as the release file and pyproject.toml name them.
Strings dev_packages(const matrix::ReleaseMatrix& release);

/// Adds the recipe's `dev_version`, if it has one, and moves the wheel's pins on the release's other packages
/// to that version.
void give_dev_version(const Artifact& artifact, const std::vector<Outcome>& needs, wheel::TagChange& change);

}  // namespace tebuild::pipeline
