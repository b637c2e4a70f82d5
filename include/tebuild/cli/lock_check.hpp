#pragma once

#include <filesystem>

#include "tebuild/matrix/release_matrix.hpp"

namespace tebuild::cli {

/// What the lock file, if there is one, will not do for the selected rows on their runners.
Diagnostics check_lock_for_runners(const std::filesystem::path& release_file,
                                   const matrix::Selection& selection);

}  // namespace tebuild::cli
