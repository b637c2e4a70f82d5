#pragma once

#include "tebuild/base/table.hpp"
#include "tebuild/publish/wheel_set.hpp"

/// What the records of `tebuild test` mean for publishing.
namespace tebuild::publish {

/// Adds to the wheel's manifest the tests that this very file passed with a driver.
void add_passed_tests(BuiltWheel& built);

/// Refuses each wheel that has not passed the test of each of its `test.runners`.
Diagnostics check_required_tests(const model::Project& project, const WheelSet& set);

/// For each wheel with kernels or a GPU test: its GPUs, its oldest driver, and where it was tested.
Table gpu_table(const WheelSet& set);

}  // namespace tebuild::publish
