#pragma once

#include <set>
#include <string>

#include "tebuild/publish/commands.hpp"
#include "tebuild/publish/pypi/package_index.hpp"

/// The checks of a package index that both the preflight and the upload make.
namespace tebuild::publish {

/// The distribution that a target will be, as far as the release file tells.
std::string package_of(const model::Project& project, const model::Target& target);

/// What keeps the index from taking another file of this version of a package.
Diagnostics check_open_for_uploads(PackageIndex& index, const std::string& package,
                                   const std::string& version);

/// Trusted publishing can create only one project in a run. `packages` are those that will get a file.
Diagnostics check_new_packages(PackageIndex& index, const std::set<std::string>& packages);

/// Refuses a target that --set or a profile has left with fewer GPUs than the release file lists for its
/// file.
Diagnostics check_all_gpus(const matrix::ReleaseMatrix& as_written, const model::Target& target);

}  // namespace tebuild::publish
