#pragma once

#include <string>

#include "tebuild/base/text.hpp"

namespace tebuild::source {

struct UnpackedSdist {
  fs::path folder;     // the archive's only top folder, or else all of it
  std::string sha256;  // of the archive
};

/// Unpacks a tar or zip file below `cache`, unless it is there already.
UnpackedSdist unpack_sdist(const fs::path& file, const fs::path& cache);
/// Whether a folder has a PKG-INFO and is no git checkout, in which that file is a leftover.
bool is_unpacked_sdist(const fs::path& folder);
/// The version in a folder's PKG-INFO, or "".
std::string sdist_version(const fs::path& folder);

}  // namespace tebuild::source
