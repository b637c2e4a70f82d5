#pragma once

#include <filesystem>
#include <vector>

#include "tebuild/pipeline/log.hpp"
#include "tebuild/pipeline/outcome.hpp"
#include "tebuild/pipeline/planner.hpp"

/// The checks of `tebuild verify`, for a wheel that was built, found in OUT or prebuilt.
namespace tebuild::pipeline {

/// About `file`, checked together with the wheels that it needs.
Diagnostics findings_on(const std::filesystem::path& file, const PlannedTarget& planned,
                        const std::vector<Outcome>& needs);

/// Logs those findings, and throws a Failure if one is an error.
model::Check verify_file(const std::filesystem::path& file, const PlannedTarget& planned,
                         const std::vector<Outcome>& needs, BuildLog& log);

}  // namespace tebuild::pipeline
