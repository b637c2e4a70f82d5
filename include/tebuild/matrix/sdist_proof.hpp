#pragma once

#include <vector>

#include "tebuild/matrix/release_matrix.hpp"

namespace tebuild::matrix {

/// The row to rehearse from an sdist, or null if the file has no wheel of its package. Of several, it is the
/// easiest to build on an engine of `arch`, and a selected one if there is any.
const model::Target* row_to_prove(const ReleaseMatrix& release, const model::Target& sdist, model::Arch arch);

}  // namespace tebuild::matrix
