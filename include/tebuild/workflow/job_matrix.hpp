#pragma once

#include <string>

#include "tebuild/environment/release_plan.hpp"

/// The matrices of the generated workflow: rows, each with what its job needs to know under `_tebuild`.
namespace tebuild::workflow {

struct JobMatrix {
  std::string json;
  std::size_t count = 0;
};

/// The matrices of the workflow's `jobs`, as a JSON object by id. A job without rows is left out, since
/// GitHub fails an empty matrix. Throws if the selection has rows for a job that the workflow lacks.
std::string planned_matrices(const matrix::ReleaseMatrix& release, const Strings& jobs,
                             const environment::ReleaseSettings& settings);

enum class JobKind { build, slices };
constexpr auto enum_names(JobKind) { return std::array{"build", "slices"}; }

/// One kind of job for the selected `rows`, or for the selected companions if there are none. The slices are
/// still planned for all of `whole`.
JobMatrix job_matrix(JobKind kind, const matrix::ReleaseMatrix& whole, const matrix::Rows& rows,
                     const environment::ReleaseSettings& settings);

}  // namespace tebuild::workflow
