#pragma once

#include <string>
#include <vector>

#include "tebuild/pipeline/planner.hpp"

namespace tebuild::pipeline {

/// What --dry-run prints.
std::string plan_text(const std::vector<PlannedTarget>& targets, const BuildOptions& options);
std::string plan_json(const std::vector<PlannedTarget>& targets, const BuildOptions& options);
/// The lines of that which say what the builder image contains.
std::string image_text(const Plan& plan);

}  // namespace tebuild::pipeline
