#pragma once

#include <string>

#include "tebuild/matrix/release_matrix.hpp"
#include "tebuild/matrix/rows.hpp"

/// The matrices of the generated workflow: rows, each with what its job needs to know under `_tebuild`.
namespace tebuild::workflow {

struct JobMatrix {
  std::string json;
  std::size_t count = 0;
};

/// One job for each of `rows`, which are some of the selected ones.
JobMatrix build_matrix(matrix::Evaluator& evaluator, const matrix::Expansion& expansion,
                       const matrix::Rows& rows);
/// One job for each selected companion. An sdist's job needs the cores of the row that proves it.
JobMatrix companion_matrix(const matrix::ReleaseMatrix& release);
/// One job for each slice of the selected rows, and never more than GitHub allows. Rows that differ only in
/// Python have the same jobs. `cache` has the recorded costs.
JobMatrix slice_matrix(matrix::Evaluator& evaluator, const matrix::Expansion& expansion,
                       const fs::path& cache);

}  // namespace tebuild::workflow
