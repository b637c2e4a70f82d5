#pragma once

#include <string>
#include <string_view>

#include "tebuild/base/text.hpp"

/// YAML in flow style, for files that keep their comments.
namespace tebuild::adopt {

/// Quoted unless it is plainly text or a number.
std::string yaml_scalar(std::string_view text);
/// Of texts.
std::string yaml_list(const Strings& items);

}  // namespace tebuild::adopt
