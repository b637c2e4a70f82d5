#pragma once

#include <vector>

#include "tebuild/pipeline/log.hpp"
#include "tebuild/pipeline/outcome.hpp"
#include "tebuild/pipeline/planner.hpp"

/// The checks of `tebuild verify`, for a wheel that was built, found in OUT or prebuilt.
namespace tebuild::pipeline {

/// The findings about `file`, which is checked together with the wheels that it needs.
Diagnostics findings_on(const fs::path& file, const PlannedTarget& planned, const std::vector<Outcome>& needs,
                        bool will_be_loaded = false);

/// Writes the findings to the log and shows their warnings. Returns a Failure for the first error, if there
/// is one. With `names_wheels`, each message starts with its wheel's file name.
std::optional<agent::Failure> log_findings(const Diagnostics& findings, BuildLog& log,
                                           bool names_wheels = false);
/// The end of a check's detail, such as "; warnings: rpath; waived: debug-data".
std::string rules_in(const Diagnostics& findings);

/// Logs the result of `findings_on`, and throws a Failure if it has an error.
model::Check verify_file(const fs::path& file, const PlannedTarget& planned,
                         const std::vector<Outcome>& needs, BuildLog& log, bool will_be_loaded = false);

}  // namespace tebuild::pipeline
