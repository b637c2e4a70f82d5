#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "tebuild/base/text.hpp"

namespace tebuild::wheel {

/// What is left empty stays as it is.
struct TagChange {
  std::string python_tag;
  std::string abi_tag;
  std::string platform_tag;                  // "auto" is the oldest manylinux that the binaries allow
  std::string oldest_manylinux;              // a floor for "auto", such as "2_28"
  std::optional<std::string> build_tag;      // "" removes it
  std::optional<std::string> local_version;  // "" removes it
  std::string name;
  std::optional<Strings> requirements;  // all of Requires-Dist
  bool checks_binaries = true;          // false where `verify` follows, and knows the other wheels
  bool force = false;                   // write a tag that the binaries contradict
  model::Waivers waived;
};

/// Writes the retagged wheel into `folder`, and returns its path.
std::filesystem::path tag(const std::filesystem::path& input, const TagChange& change,
                          const std::filesystem::path& folder);

}  // namespace tebuild::wheel
