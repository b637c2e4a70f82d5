#pragma once

#include <vector>

#include "tebuild/pipeline/context.hpp"
#include "tebuild/pipeline/log.hpp"
#include "tebuild/pipeline/outcome.hpp"
#include "tebuild/pipeline/planner.hpp"

/// When a file in OUT stands in for a build.
namespace tebuild::pipeline {

/// Whether --reuse-needs forbids building it. A core that only proves an sdist may always be rehearsed.
bool must_reuse(const PlannedTarget& planned, const BuildOptions& options);

/// The wheel in OUT for a target that is only needed. It may come from another machine, whose image was
/// not ours. If there is none to use, the outcome is not ready and its message says why.
/// A rehearsal takes a real wheel too, but neither kind from another source while it may rehearse one itself.
Outcome reuse_needed(const PlannedTarget& planned, const std::vector<Outcome>& needs, BuildContext& run,
                     BuildLog& log);

/// The outcome of a target whose `folder` has this manifest.
Outcome outcome_in(const fs::path& folder, const model::Manifest& manifest, Result result, BuildContext& run);

}  // namespace tebuild::pipeline
