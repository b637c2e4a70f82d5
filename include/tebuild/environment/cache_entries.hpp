#pragma once

#include <cstdint>
#include <set>

#include "tebuild/base/text.hpp"

/// The files of a compiler cache. Each `cache` is a folder such as --cache names.
namespace tebuild::environment {

/// Relative to the cache folder: objects, and the lists of inputs that lead to them.
using CacheEntries = std::set<fs::path>;

CacheEntries entries_in(const fs::path& cache);

/// Adds the entries that `into` lacks, less those of `except`, and returns how many. Costs are taken where
/// they are newer. A build may be using either folder.
std::size_t merge_cache(const fs::path& from, const fs::path& into, const CacheEntries& except = {});

/// Removes the entries that have been unused for longest, until the rest fit. Returns the bytes removed.
std::uint64_t trim_cache(const fs::path& cache, std::uint64_t size);

}  // namespace tebuild::environment
