#pragma once

#include <map>
#include <string>
#include <vector>

#include "tebuild/repair/row.hpp"
#include "tebuild/wheel/scan.hpp"

namespace tebuild::repair {

/// Where the libraries that other packages provide are, from site-packages, by the pattern of their names.
model::Variables library_folders(const Row& row);
/// The patterns that `bundle` leaves out, beside the system's libraries and those of needed wheels.
Strings unbundled_libraries(const Row& row);
/// The installed folder of each shared library that these wheels put into site-packages, by its name.
model::Variables libraries_in(const std::vector<fs::path>& wheels);

/// What `strip`, `bundle` and `cuda_runtime` do to the binaries that a wheel was built with.
struct BinaryEdits {
  std::map<std::string, std::vector<Strings>>
      commands;             // by member, whose file is each command's last argument
  Strings dropped_folders;  // the absolute folders that are taken out of RPATHs
};
/// `of_needed_wheels` is the result of `libraries_in`. The scan must have kept the exports.
BinaryEdits binary_edits(const Row& row, model::Arch arch, const wheel::Scan& scan,
                         const model::Variables& of_needed_wheels);

/// The newest symbol version of each family that may come from the system's libstdc++. Newer symbols are
/// linked statically. `glibc` is that of the row's own image, if that is older than tebuild's.
Strings shared_libstdcxx_versions(const model::Recipe& recipe, model::Arch arch, const std::string& glibc);
/// The oldest manylinux that the binaries and their framework allow, such as "manylinux_2_28_x86_64".
/// Binaries above the row's ceiling get the ceiling, so that `verify` says why they do not fit.
std::string manylinux_tag(const Row& row, model::Arch arch, const wheel::Scan& scan);

}  // namespace tebuild::repair
