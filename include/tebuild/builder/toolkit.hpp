#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "tebuild/model/target.hpp"

namespace tebuild::builder {

using Json = nlohmann::json;

/// data/toolkit.json
const Json& toolkit();
/// `debian`, `conda` and `triplet`: what others call this arch.
model::Variables arch_names(const std::string& arch);
/// A list of the toolkit's, with its placeholders filled in.
Strings expand_all(const Strings& texts, const model::Variables& values);
/// Indented, with a final newline, whatever bytes its texts hold.
std::string json_text(const Json& value);
std::string short_digest(const Json& value);

}  // namespace tebuild::builder
