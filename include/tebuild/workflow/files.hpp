#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tebuild/base/diagnostic.hpp"
#include "tebuild/workflow/options.hpp"

namespace tebuild::workflow {

struct Workflow {
  std::filesystem::path path;
  std::optional<std::string> present;  // what the file contains now
  std::filesystem::path release_file;
  std::string profile;  // that a release builds
  std::string wanted;
  std::string for_caller;  // the jobs to add to the workflow that calls this one
};

/// The workflow at `output`; or else those generated from `release_file`; or, with neither, all the generated
/// ones of this repository. When there is none yet, a first one. `changes` go over their recorded options,
/// and "default" takes one back. Throws rather than claim a file that tebuild did not write.
std::vector<Workflow> generate(const std::filesystem::path& release_file, const std::filesystem::path& output,
                               const WorkflowOptions& changes);

/// The first line at which the file is out of date, if there is one.
std::optional<Diagnostic> staleness_of(const Workflow& workflow);

}  // namespace tebuild::workflow
