#pragma once

#include "tebuild/pipeline/steps.hpp"

/// One wheel's compilation in shares, which an ordinary build then finds in its cache. See docs/slices.md.
namespace tebuild::pipeline {

fs::path slice_log(const PlannedTarget& planned, const BuildOptions& options, const Slice& slice);

/// Builds each companion among these needs that has no file.
using NeedsBuilder = std::function<void(std::vector<Outcome>& needs)>;

/// For `--slice`: compiles that share into the cache. Few compiles use a companion, so the missing ones are
/// built only if the project's build stops without them.
Outcome build_slice(const Slice& slice, const StepContext& context, const NeedsBuilder& build_companions);

/// If the target's arch has several engines, runs its slices on them, once. Throws only what the whole build
/// would throw too.
void spread_slices(const StepContext& context);
/// Gives what those slices compiled to the build that will run in `sandbox`.
void hand_over_slices(agent::Sandbox& sandbox, const StepContext& context);

}  // namespace tebuild::pipeline
