#pragma once

#include <string>

#include "tebuild/workflow/layout.hpp"
#include "tebuild/workflow/options.hpp"

/// The parts of `render`. Each adds to the values that the templates in data/workflow/ are filled with.
namespace tebuild::workflow {

/// Returns data/workflow/NAME.yml.in with its placeholders filled in.
std::string fill_template(const std::string& name, const model::Variables& values);

/// Makes an output of a step of the first job a variable of each later job that has `{job_env}`.
void add_decision(const std::string& step, const std::string& output, const std::string& variable,
                  model::Variables& values);

/// Adds what a job that builds gets from the file's `workflow` section: its settings, room and first steps.
void add_runner_settings(const WorkflowLayout& layout, model::Variables& values);
/// Adds the jobs of rows, companions and slices, which all have the same steps. Their ids go into
/// `planned_jobs`, for which the first job lists the rows: see job_matrix.hpp.
void add_build_jobs(const WorkflowLayout& layout, model::Variables& values);

/// Adds the jobs of `test.runners` after those. They have only the workflow's token, which cannot write.
void add_test_jobs(const WorkflowLayout& layout, model::Variables& values);

/// Adds the project's own jobs, and those that publish and check the release.
void add_release_jobs(const WorkflowLayout& layout, const WorkflowOptions& options, model::Variables& values);
/// The jobs that a caller needs: the call itself, and the upload to PyPI.
std::string caller_jobs(const WorkflowLayout& layout, const WorkflowOptions& options,
                        model::Variables values);

/// The workflow's whole text. No value of the user's ever stands inside a `run:` script.
std::string render(WorkflowLayout layout, const WorkflowOptions& options, const std::string& name);

/// The text of the workflow at `path`, which dispatches the one at `release` for each release that lacks
/// wheels.
std::string render_backfill(const WorkflowOptions& options, const fs::path& path, const fs::path& release);

/// The jobs for a workflow that calls the one at `path`; "" unless its trigger is `call`.
std::string render_caller(const WorkflowLayout& layout, const WorkflowOptions& options,
                          const std::string& path);

}  // namespace tebuild::workflow
