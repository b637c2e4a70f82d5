#pragma once

#include <string>

#include "tebuild/workflow/layout.hpp"
#include "tebuild/workflow/options.hpp"

/// The workflows that run on a schedule: `--trigger nightly` and `--trigger outdated`.
namespace tebuild::workflow {

bool is_scheduled(const std::string& trigger);
/// Whether a workflow with this trigger has any use for an option.
bool takes_option(const std::string& trigger, const std::string& name);
/// Each returns how to correct a value that cannot work, or "".
std::string check_schedule(const std::string& cron);
std::string check_keep(const std::string& count);

/// The layout with a nightly's destinations, and without what only a release has.
WorkflowLayout nightly_layout(WorkflowLayout layout, const WorkflowOptions& options);

/// Adds the event that starts a scheduled workflow.
void add_schedule(const WorkflowOptions& options, model::Variables& values);
/// Adds what a nightly has in place of a release's trigger and inputs.
void add_nightly(const WorkflowLayout& layout, const WorkflowOptions& options, model::Variables& values);
/// Lets the first job settle {date}, {commit} and torch's nightlies for the others, if the run may use them.
void add_settled_values(const WorkflowLayout& layout, const WorkflowOptions& options,
                        model::Variables& values);

}  // namespace tebuild::workflow
