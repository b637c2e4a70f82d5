#pragma once

#include <string>

#include "tebuild/model/tuple.hpp"

/// Templates that give a known text on one row, and so perhaps the right one on the others.
namespace tebuild::model {

/// The `asset` for a wheel's file name, with the placeholders of that row.
std::string as_asset_template(const std::string& file, const Variables& row);
/// The `project.tag` for the tag of the release that has this wheel.
std::string as_tag_template(const std::string& tag, const std::string& file);

}  // namespace tebuild::model
