#pragma once

#include "tebuild/base/diagnostic.hpp"
#include "tebuild/matrix/release_matrix.hpp"

namespace tebuild::lint {

/// Every finding about a release file and its profiles that is not waived, in the file's order.
/// A file that cannot be read or parsed is a finding too.
Diagnostics validate(const fs::path& path);
/// The same, as if the file had these bytes.
Diagnostics validate(const fs::path& path, const std::string& bytes);

/// Those of the findings that say why some of `targets` cannot be built.
Diagnostics check_buildable(const matrix::ReleaseMatrix& release, const std::vector<model::Target>& targets);

/// The finding that says why `targets` cannot have one version.
Diagnostics check_one_version(const matrix::ReleaseMatrix& release,
                              const std::vector<model::Target>& targets);

/// Those that say why PyPI would refuse some of `targets`.
Diagnostics check_for_pypi(const matrix::ReleaseMatrix& release, const std::vector<model::Target>& targets);

}  // namespace tebuild::lint
