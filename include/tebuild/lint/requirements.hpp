#pragma once

#include <functional>
#include <vector>

#include "tebuild/matrix/release_matrix.hpp"

namespace tebuild::lint {

/// Where a row's setup.py or pyproject.toml is on this machine. That folder need not exist.
using FolderOf = std::function<fs::path(const model::Target&)>;

/// The warnings, unless they are waived, that a project's own requirements exclude the framework of a row.
Diagnostics check_requirements(const matrix::ReleaseMatrix& release, const std::vector<model::Target>& rows,
                               const FolderOf& folder_of);

}  // namespace tebuild::lint
