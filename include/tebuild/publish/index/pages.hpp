#pragma once

#include <map>
#include <string>

#include "tebuild/publish/index/catalog.hpp"

namespace tebuild::publish {

using Pages = std::map<std::string, std::string>;  // by path

/// Each folder's list of projects and each project's list of files, as HTML (PEP 503) and JSON (PEP 691).
Pages simple_pages(const Catalog& catalog);

/// The index that each offer has to itself, and what its pip command reads.
Pages offer_pages(const Catalog& catalog);

/// For `pip -f`: each lists all files of the folders that name it. Throws if two of those have one name.
Pages flat_pages(const Catalog& catalog);

/// The page for people. Without `base_url` it fills its own address into the commands.
std::string front_page(const Catalog& catalog, const std::string& project, const std::string& base_url);

}  // namespace tebuild::publish
