#pragma once

#include <filesystem>
#include <string>

#include "tebuild/publish/index/catalog.hpp"

namespace tebuild::publish {

/// Does nothing if `path` has this SHA-256 already. An empty one is not compared.
void download_file(const std::string& url, const std::filesystem::path& path, const std::string& sha256);

/// Throws unless the catalog that is served at `url` has every entry of `written`.
void require_served(const std::string& url, const Catalog& written);

/// Copies the wheels of the index that is served at `url` into `folder`, and returns its catalog, which is
/// empty if nothing is deployed there yet. Throws rather than lose a version.
Catalog download_index(const std::string& url, const std::filesystem::path& folder);

}  // namespace tebuild::publish
