#pragma once

#include <set>
#include <string>
#include <vector>

#include "tebuild/publish/audit.hpp"
#include "tebuild/publish/pypi/package_index.hpp"

/// The two looks at a package index that only read: one before the builds, one after publishing.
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

/// Throws if the release file or the version breaks PyPI's rules. `version` is "" where it is not known.
void require_pypi_rules(const matrix::ReleaseMatrix& release, const std::vector<model::Target>& targets,
                        const std::string& version);

/// Throws unless the index can take the targets.
void preflight_pypi(const matrix::ReleaseMatrix& as_written, PackageIndex& index,
                    const std::vector<model::Target>& targets, const std::string& version);

/// Adds to `audit` whether an installer on each target's platform finds a file of the audit's version.
void audit_pypi(const matrix::ReleaseMatrix& release, PackageIndex& index,
                const std::vector<model::Target>& targets, Audit& audit);

}  // namespace tebuild::publish
