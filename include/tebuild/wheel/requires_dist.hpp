#pragma once

#include <optional>
#include <string>

#include "tebuild/packaging/requirement.hpp"
#include "tebuild/wheel/metadata.hpp"

/// The requirements in METADATA, as repair and tagging edit them.
namespace tebuild::wheel {

/// The value of a header, which may be folded over several lines.
std::optional<packaging::Requirement> parse_requires_dist(const std::string& value);
/// A requirement whose bounds at `version`, such as `==1.2.0` or `>=1.2`, name that dev version of it
/// instead.
std::string with_dev_bounds(std::string text, const std::string& version, const std::string& number);
/// The normalised names that a marker compares with `extra ==`.
Strings extras_in(const packaging::Marker& marker);

/// The text of `metadata` with these requirements, for a wheel that now has this name and version. What the
/// project required of itself follows them. An extra that a new requirement names is declared.
std::string with_requirements(const Metadata& metadata, Strings requirements, const std::string& name,
                              const std::string& version);

}  // namespace tebuild::wheel
