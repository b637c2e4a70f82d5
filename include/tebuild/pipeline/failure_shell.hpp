#pragma once

#include "tebuild/pipeline/context.hpp"
#include "tebuild/pipeline/log.hpp"

/// Whether a failed target's container stays, and the command that opens it.
namespace tebuild::pipeline {

/// Call it before a target's first task. It removes the container of that target's earlier failure.
void prepare_for_failure(BuildLog& log, const BuildContext& run);
/// Keeps the container that shows the error, and returns the command. Empty if none stays. Never throws.
Strings shell_after(const std::exception& error, BuildLog& log, const BuildContext& run);

}  // namespace tebuild::pipeline
