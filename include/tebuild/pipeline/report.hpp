#pragma once

#include <string>
#include <vector>

#include "tebuild/pipeline/outcome.hpp"
#include "tebuild/pipeline/planner.hpp"

namespace tebuild::pipeline {

class Forecast;

/// The first real error in its context, the remedy, the log's path and `rerun`, on stderr.
void report_failure(const Outcome& outcome, const Strings& rerun);
/// The closing table, and what was and was not proven of each wheel.
std::string report_text(const std::vector<Outcome>& outcomes);
std::string report_markdown(const std::vector<Outcome>& outcomes, std::string_view command = "wheel");
std::string report_json(const std::vector<Outcome>& outcomes);

/// What --dry-run prints.
std::string plan_text(const std::vector<PlannedTarget>& targets, const Forecast& forecast);
std::string plan_json(const std::vector<PlannedTarget>& targets, const Forecast& forecast);
/// The lines of that which say what the builder image contains.
std::string image_text(const Plan& plan);

}  // namespace tebuild::pipeline
