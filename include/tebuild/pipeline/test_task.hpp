#pragma once

#include <vector>

#include "tebuild/pipeline/steps.hpp"
#include "tebuild/verify/tested_wheel.hpp"

namespace tebuild::pipeline {

/// The container in which a wheel and those that it needs are tested: no compiler, source or network.
struct TestTask {
  agent::TestRequest request;
  agent::Sandbox sandbox;
  Strings cuda_folders;  // the parts that `cuda_components` filled
};

/// What is installed beside the wheels: what pip brings and the row's framework, or `test.requires` too.
enum class TestPackages { of_users, of_tests };

/// The wheels that the artifact needs, and then the artifact.
std::vector<verify::TestedWheel> wheels_to_test(const Artifact& artifact, const StepContext& context);
/// Installs the wheels' dependencies in the store first.
TestTask prepare_test(const std::vector<verify::TestedWheel>& wheels, const Artifact& artifact,
                      const StepContext& context, TestPackages packages = TestPackages::of_tests);

/// Throws unless this machine has a GPU, or a stand-in for its driver that the user has named.
void require_real_driver();
/// Whether one of these checks ran on a GPU, or on a stand-in for its driver.
bool used_a_driver(const std::vector<model::Check>& checks);
/// The GPU that such checks of this row had.
model::TestedGpu gpu_for(const Plan& plan, const BuildOptions& options);

}  // namespace tebuild::pipeline
