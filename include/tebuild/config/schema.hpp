#pragma once

#include <string>

namespace tebuild::config {

/// The JSON Schema of release files: data/schema-sections.json, completed from the tables of keys and rules.
std::string schema_text();

}  // namespace tebuild::config
