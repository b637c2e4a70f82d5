#pragma once

#include <functional>
#include <vector>

#include "tebuild/pipeline/outcome.hpp"
#include "tebuild/pipeline/planner.hpp"

namespace tebuild::pipeline {

/// How a target shares its engine with the others of its run.
struct Sharing {
  bool alone = true;
  /// Tells the scheduler what the engine has, and returns how many rows run there at once.
  std::function<int(const agent::Machine&)> rows_at_once = [](const agent::Machine&) { return 1; };
};

struct SchedulerActions {
  /// Runs in a thread of its own. `needs` has the needs of its needs too, each after its own.
  std::function<Outcome(const PlannedTarget&, const std::vector<Outcome>& needs, const Sharing&)> build;
  /// Hears of each target as it ends, built or not, in the caller's thread.
  std::function<void(const PlannedTarget&, const Outcome&)> on_ended;
};

/// No run has more threads that build than this, whatever --parallel says.
inline constexpr int most_builds_at_once = 32;

/// Builds the targets, several at once where an engine has room, each after those that it needs.
/// There is one outcome for each target, whatever happens.
std::vector<Outcome> schedule(const std::vector<PlannedTarget>& targets, const BuildOptions& options,
                              const SchedulerActions& actions);

}  // namespace tebuild::pipeline
