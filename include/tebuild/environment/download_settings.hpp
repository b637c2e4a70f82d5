#pragma once

#include <map>
#include <string>

#include "tebuild/base/text.hpp"
#include "tebuild/model/tuple.hpp"

/// The caller's proxy, CA and index settings. They reach the containers that download, and no layer.
namespace tebuild::environment {

model::Variables proxy_variables();
/// Those, and what pip, uv and conda read.
model::Variables download_variables();
/// By the name that docker/agent/install/settings.py looks for.
std::map<std::string, fs::path> download_files();

/// A digest that differs whenever those settings may name other package indexes. Passwords do not count.
std::string index_identity();

}  // namespace tebuild::environment
