#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "tebuild/pipeline/steps.hpp"

/// `tebuild test`: the tests of wheels that exist. No wheel or manifest is written or removed.
namespace tebuild::pipeline {

/// Returns a target's wheel with its manifest, or else an outcome whose message says why there is none.
using FindWheel = std::function<Outcome(const model::Target&)>;

/// Finds the wheels that `tebuild wheel` left in a folder.
FindWheel wheels_in(const fs::path& out);

/// Tests the selected targets one after another, and records each result in its folder of OUT. Those for
/// which `find` has no wheel are skipped, unless all are `required`. `on_failure` hears of each failure as it
/// happens.
std::vector<Outcome> test_all(matrix::ReleaseMatrix release, const FindWheel& find, bool required,
                              BuildOptions options, const std::function<void(const Outcome&)>& on_failure);

/// Tests a wheel that `tebuild wheel` found unchanged, as `tebuild test` would. A failure leaves the wheel.
Outcome test_again(const Outcome& wheel, const StepContext& context);

/// Gives the GPU code of any wheel to this machine's driver, with no release file.
Outcome test_gpu_code(const fs::path& wheel, const model::Waivers& waivers);

}  // namespace tebuild::pipeline
