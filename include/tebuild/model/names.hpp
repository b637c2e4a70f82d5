#pragma once

#include <string>
#include <string_view>

#include "tebuild/model/placeholders.hpp"
#include "tebuild/model/target.hpp"

/// Ids and file names are derived here, so that `matrix`, `wheel` and `publish` cannot disagree.
namespace tebuild::model {

/// Unique among rows of different values, and valid as the name of an artifact and of a folder.
std::string row_id(const Tuple& values);
std::string core_id(std::string_view wheel, const Tuple& values);

/// The target's `variant`, in which the `;` of a list of GPUs becomes `_`. It is "" for a plain wheel.
std::string variant_label(const Project& project, const Target& target);

/// The name of a target's file on the release. `values` has `version`, without the recipe's local
/// version, and `platform_tag` where that is known; else a core's ceiling, or plain `linux`. Any other
/// placeholder without a value becomes <name>, with `whose` after the name.
std::string asset_name(const Target& target, Variables values, const std::string& whose = "");
/// The name of the archive with the debug symbols of the file of that name.
std::string debug_symbols_name(const std::string& asset);
/// The asset's name as far as the release file tells it, with <version> and the like for the rest.
std::string predicted_asset(const Project& project, const Target& target);

}  // namespace tebuild::model
