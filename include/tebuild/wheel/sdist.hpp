#pragma once

#include <set>
#include <string>

#include "tebuild/base/text.hpp"

namespace tebuild::wheel {

/// What PyPI reads of an sdist.
struct SdistContents {
  std::set<std::string> top_folders;
  std::set<std::string> files;  // without their top folder
  std::string metadata;         // the PKG-INFO in a top folder; "" if there is none
};

inline bool is_sdist_name(const fs::path& file) { return file.string().ends_with(".tar.gz"); }
/// Throws Error for a damaged archive.
SdistContents read_sdist(const fs::path& file);

}  // namespace tebuild::wheel
