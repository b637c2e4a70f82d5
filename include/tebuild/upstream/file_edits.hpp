#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "tebuild/config/document.hpp"

/// Additions to a release file that leave its other bytes as they are. Texts are UTF-8.
namespace tebuild::upstream {

using Addition = nlohmann::ordered_json;

/// Appends to a list of the text's document, in the list's own style. A single value becomes a list.
std::string with_item(const std::string& text, const config::Node& list, const Addition& item);

/// Adds the keys that the text lacks, and the items of lists, at any depth. A value that is there stays.
std::string with_additions(std::string text, const Addition& sections);

/// The name of the encoding of a file's bytes, for `recoded`.
const char* encoding_of(const std::string& bytes);
std::string recoded(std::string bytes, const char* from, const char* to);

}  // namespace tebuild::upstream
