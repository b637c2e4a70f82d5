#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tebuild/base/diagnostic.hpp"
#include "tebuild/base/text.hpp"
#include "tebuild/workflow/options.hpp"

namespace tebuild::workflow {

struct Workflow {
  fs::path path;
  std::optional<std::string> present;  // what the file contains now
  fs::path release_file;               // empty for a backfill's workflow, which builds nothing
  std::string profile;                 // the profile that a release builds
  std::string wanted;                  // what the file should contain, or "" if it should not exist
  std::string for_caller;              // the jobs to add to the workflow that calls this one
};

/// Generates the workflow at `output`, or else those of `release_file`, or else all of this repository's.
/// If there is none of the trigger's kind yet, it generates a first one. `changes` replace the recorded
/// options, and the value "default" removes one. Throws rather than claim a file that tebuild did not write.
std::vector<Workflow> generate(const fs::path& release_file, const fs::path& output,
                               const WorkflowOptions& changes);

/// The first line at which the file is out of date, if there is one.
std::optional<Diagnostic> staleness_of(const Workflow& workflow);

}  // namespace tebuild::workflow
