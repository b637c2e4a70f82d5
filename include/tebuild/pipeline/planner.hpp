#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tebuild/environment/choose_packages.hpp"
#include "tebuild/environment/host_pool.hpp"
#include "tebuild/matrix/release_matrix.hpp"
#include "tebuild/pipeline/options.hpp"
#include "tebuild/pipeline/plan.hpp"
#include "tebuild/source/snapshot.hpp"

namespace tebuild::pipeline {

/// One target of a run.
struct PlannedTarget {
  model::Target target;
  bool selected = true;       // or only needed by one that is
  bool serves_proof = false;  // it is rehearsed only to prove an sdist
  std::string prebuilt;       // a file or a requirement; then there is no source and no plan
  std::shared_ptr<const source::Snapshot> source;
  Plan plan;
  /// With `shared_by`, a plan for each other tuple that the wheel is tested on. They have no compilers.
  std::vector<Plan> served;
  /// For an sdist, the row that is rehearsed from it. Its plan is completed once the sdist exists.
  std::shared_ptr<PlannedTarget> proof;
  /// For an sdist without such a row: its own recipe as a wheel, on one of the file's tuples.
  std::shared_ptr<PlannedTarget> improvised_proof;

  bool is_rehearsal() const { return plan.inputs.rehearsal; }
  /// The ids of the targets that must have ended before it starts.
  Strings waits_for() const;
};

model::Arch own_arch();

/// The plan without what only a build needs.
Plan for_testing(Plan plan);

/// The first thing in its builder image that the lock file does not pin, or "".
std::string first_unpinned(const PlannedTarget& planned);

/// `OUT/<id>`, or for a rehearsal a folder in that.
fs::path output_folder(const PlannedTarget& planned, const BuildOptions& options);

/// The target, and then a copy for each of `served`: all that need an image.
std::vector<PlannedTarget> with_served(const PlannedTarget& planned);

/// The selected targets and all that they need, each after its needs, with sources read and plans made.
/// Whatever can be refused before the long work is refused here. The plans refer to the pool's lock file.
std::vector<PlannedTarget> plan_run(const matrix::ReleaseMatrix& release, const BuildOptions& options,
                                    environment::HostPool& hosts);
/// The same, but nothing is fetched and no engine is asked.
std::vector<PlannedTarget> plan_dry_run(const matrix::ReleaseMatrix& release, const BuildOptions& options,
                                        const environment::LockFile& lock);

/// Of the rows that will load a core, the one with the oldest framework for each CUDA version, whatever is
/// selected. Empty for any other target. `engine_arch` is for rows without `arch`.
std::vector<environment::FrameworkRow> oldest_users(const matrix::ReleaseMatrix& release,
                                                    const model::Target& core, model::Arch engine_arch);

}  // namespace tebuild::pipeline
