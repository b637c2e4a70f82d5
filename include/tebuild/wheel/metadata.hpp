#pragma once

#include <string>
#include <string_view>

#include "tebuild/base/text.hpp"
#include "tebuild/packaging/wheel_name.hpp"

namespace tebuild::wheel {

struct Metadata {
  std::string name;
  std::string version;
  std::string text;  // all of METADATA
  Strings requires_dist;
  std::string requires_python;
};

/// Reads only the zip directory and METADATA, whatever the file is named. Throws FindingsError.
Metadata read_metadata(const fs::path& wheel);
Metadata parse_metadata(std::string text);

/// Whether two texts are one version in its normal form, as installers compare a name with METADATA.
bool is_same_version(std::string_view one, std::string_view other);
/// The `Tag:` values that belong to a name.
Strings expand_tags(const packaging::WheelName& name);
/// The minor version of a framework in a local version: "2.11" of `+cu13torch2.11.0`. Otherwise "".
std::string framework_series_in(const packaging::WheelName& name, const std::string& framework);

/// The values of one header of a METADATA or WHEEL file. The body is not searched.
Strings header_values(std::string_view text, std::string_view key);
/// The first value of a header, or "".
std::string header_value(std::string_view text, std::string_view key);
/// Gives a header these values. Those that it had keep their place and their bytes, as do all other headers.
std::string with_header(std::string_view text, std::string_view key, const Strings& values);

}  // namespace tebuild::wheel
