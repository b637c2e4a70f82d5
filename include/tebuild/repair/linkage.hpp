#pragma once

#include <string>
#include <vector>

#include "tebuild/agent/tasks/repair.hpp"
#include "tebuild/repair/row.hpp"
#include "tebuild/wheel/scan.hpp"

namespace tebuild::repair {

/// The binaries that the repair may edit. The scan must have kept the exports.
std::vector<agent::RepairedBinary> binaries_to_repair(const Row& row, model::Arch arch,
                                                      const wheel::Scan& scan);
/// Which libraries the wheel leaves to others. Which file a binary needs is the agent's to find out.
agent::LibraryPolicy library_policy(const Row& row, const wheel::Scan& scan,
                                    const std::vector<fs::path>& needed_wheels);

/// The newest symbol version of each family that may come from the system's libstdc++. Newer symbols are
/// linked statically. `glibc` is that of the row's own image, if that is older than tebuild's.
Strings shared_libstdcxx_versions(const model::Recipe& recipe, model::Arch arch, const std::string& glibc);
/// The oldest manylinux that the binaries and their framework allow, such as "manylinux_2_28_x86_64".
/// Binaries above the row's ceiling get the ceiling, so that `verify` says why they do not fit.
std::string manylinux_tag(const Row& row, model::Arch arch, const wheel::Scan& scan);

}  // namespace tebuild::repair
