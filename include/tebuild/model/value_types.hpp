#pragma once

#include <string_view>

#include "tebuild/base/named_enum.hpp"
#include "tebuild/model/spelling.hpp"

namespace tebuild::model {

/// What one text of a setting may be: its value, an item of its list, or a key of its mapping.
struct ValueType {
  /// Its definition in data/schema-sections.json. For an enumeration, the words that follow "is not".
  std::string_view name = "text";
  /// Checks and normalises the text as it is written.
  Spelling (*as_written)(std::string_view) = nullptr;
  /// Checks the text for each row, once its placeholders are expanded.
  Spelling (*as_expanded)(std::string_view) = nullptr;
  Strings (*choices)() = nullptr;  // of an enumeration, whose first is the default
};

namespace types {

extern const ValueType variant_label;
extern const ValueType text, boolean, package, local_version, dev_version, source, asset, directory, prebuilt,
    python, framework, nvcc, manylinux, variable, config_setting, slices, size, destination, shared_key,
    requirement, debian_package, conda_package, soname;
extern const ValueType download, url, sha256, place_in_source;

template <typename Enum>
inline const ValueType enumeration = {.name = "allowed here", .choices = names_of<Enum>};

}  // namespace types

}  // namespace tebuild::model
