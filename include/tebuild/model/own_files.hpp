#pragma once

#include <optional>

#include "tebuild/model/manifest.hpp"

/// What tebuild wrote into an output or cache folder, which may have the user's files too. A name alone
/// proves nothing. Only these files are ever removed, or left out of a source as tebuild's.
namespace tebuild::model {

inline constexpr const char* timings_file_name = "timings.html";
inline constexpr const char* rejected_folder_name = "rejected";
/// Lists the wheels of a folder that no manifest names, one on each line.
inline constexpr const char* loose_files_name = ".tebuild-files";
/// The subfolder for runs' scratch space, which also shows a folder to be tebuild's cache.
inline constexpr const char* cache_marker = "tebuild-scratch";
inline constexpr const char* failed_folder_name = "failed";
inline constexpr std::array cache_subfolders = {"ccache", "fetched", "source-digests", "unpacked-sdists",
                                                failed_folder_name};

/// The manifest in a target's folder, if one can be read. Its wheel is not checked.
std::optional<Manifest> manifest_in(const fs::path& folder);
/// The names of the files that it vouches for in that folder.
Strings files_of(const Manifest& manifest);
/// For an entry of a target's folder.
bool is_own_output(const fs::path& path);
/// For an entry of a cache folder.
bool is_own_cache(const fs::path& path);

}  // namespace tebuild::model
