#pragma once

#include <vector>

#include "tebuild/environment/choose_packages.hpp"
#include "tebuild/matrix/release_matrix.hpp"

namespace tebuild::pipeline {

/// Of the rows that will load a core, the one with the oldest framework for each CUDA version, whatever is
/// selected. Empty for any other target. `engine_arch` is for rows without `arch`.
std::vector<environment::FrameworkRow> oldest_users(const matrix::ReleaseMatrix& release,
                                                    const model::Target& core, model::Arch engine_arch);

}  // namespace tebuild::pipeline
