#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "tebuild/model/target.hpp"

/// The caller's proxy, CA and index settings. They reach the containers that download, and no layer.
namespace tebuild::builder {

model::Variables proxy_variables();
/// Those, and what pip, uv and conda read.
model::Variables download_variables();
/// By the name that docker/agent/settings.py looks for.
std::map<std::string, std::filesystem::path> download_files();

/// Without passwords in URLs, or the value of any variable that is named like a secret.
std::string redact(std::string_view text);

}  // namespace tebuild::builder
