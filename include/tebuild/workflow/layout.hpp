#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "tebuild/config/release_file.hpp"
#include "tebuild/matrix/release_matrix.hpp"

namespace tebuild::workflow {

/// One matrix job: a shard of one wheel's rows, or a companion.
struct BuildJob {
  std::string id;
  std::string wheel;
  std::string shard;  // "2/3", or ""
  Strings after;      // the ids of the jobs that this one waits for
};

/// The matrix job of one wheel's slices. One before it lists the wheel's files if they have no costs yet, and
/// one after it is for slices that turn out to need the wheel's cores.
struct SliceJob {
  std::string list_id;
  std::string id;
  std::string late_id;  // "" if the wheel waits for no other
  std::string wheel;
  Strings after;  // the ids of the jobs that the late one waits for
};

/// The matrix job that tests the rows of one build job, each on all of its `test.runners`.
struct TestJob {
  std::string id;
  BuildJob build;
  Strings after;  // that job, and those of the companions that are installed with its wheels
};

/// All that a workflow takes from a release file. Its rows are not part of it: the first job asks for them,
/// so a new Python or torch leaves the workflow as it is.
struct WorkflowLayout {
  std::shared_ptr<const config::ReleaseFile> file;
  std::vector<BuildJob> jobs;
  std::vector<SliceJob> slice_jobs;
  std::vector<TestJob> test_jobs;
  Strings keys;  // the keys that a dispatch can override
  Strings profiles;
  bool has_assets = false;
  bool backfills = false;             // a dispatch can add what a release lacks
  bool has_project_jobs = true;       // it runs `workflow.jobs`
  std::set<std::string> pypi_wheels;  // the names of the wheels that go to PyPI
  std::map<model::Arch, std::string> runner_of_arch;
  std::set<std::string> secrets;  // the secrets that the project's own steps and jobs use

  /// Whether a job that depends on the release file has this id. The jobs of every workflow do not count.
  bool has_job(const std::string& id) const;
};

/// The targets that the row needs, directly or not.
std::vector<const model::Target*> tested_with(const matrix::ReleaseMatrix& release, const model::Target& row);

/// The arch that a runner's labels name, or `likely` if they name none.
model::Arch arch_of_runner(const std::string& labels, model::Arch likely);

/// The arch of the runner that builds this row.
model::Arch arch_of_job(const model::Target& target);

/// The layout that serves both the release file itself and each of its profiles.
WorkflowLayout layout_of(const fs::path& release_file);

}  // namespace tebuild::workflow
