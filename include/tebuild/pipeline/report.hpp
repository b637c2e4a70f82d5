#pragma once

#include <string>
#include <vector>

#include "tebuild/pipeline/outcome.hpp"

namespace tebuild::pipeline {

/// The first real error in its context, the remedy, the log's path and `rerun`, on stderr.
void report_failure(const Outcome& outcome, const Strings& rerun);
/// The closing table, and what was and was not proven of each wheel.
std::string report_text(const std::vector<Outcome>& outcomes);
std::string report_markdown(const std::vector<Outcome>& outcomes);
std::string report_json(const std::vector<Outcome>& outcomes);

}  // namespace tebuild::pipeline
