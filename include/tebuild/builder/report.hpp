#pragma once

#include "tebuild/builder/target_build.hpp"

namespace tebuild::builder {

/// What --dry-run prints.
std::string describe(const std::vector<Item>& items, bool as_json);

/// The first real error in its context, the remedy, the log's path and `rerun`, on stderr.
void report_failure(const Outcome& outcome, const Strings& rerun);
/// The closing table, and what was and was not proven of each wheel.
std::string report_text(const std::vector<Outcome>& outcomes);
std::string report_markdown(const std::vector<Outcome>& outcomes);
std::string report_json(const std::vector<Outcome>& outcomes);
ExitCode exit_code_of(const std::vector<Outcome>& outcomes);

}  // namespace tebuild::builder
