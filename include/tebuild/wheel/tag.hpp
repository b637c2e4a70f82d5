#pragma once

#include <optional>
#include <string>

#include "tebuild/model/sm.hpp"
#include "tebuild/wheel/archive.hpp"
#include "tebuild/wheel/metadata.hpp"

namespace tebuild::wheel {

/// The changes to a wheel's name and metadata. What is left empty stays as it is.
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

  std::optional<std::string> variant;  // the label, whose properties come from the binaries; "" removes it
  model::SmSet sm;                     // the GPUs that the variant is for
  std::vector<fs::path> cores;         // which have the GPU code of a variant that has none itself
  std::string dev_number;              // makes it a dev version
};

/// The name that `change` gives a wheel. The platform tag "auto" is left for verify::checked_tag to settle.
packaging::WheelName tagged_name(const packaging::WheelName& old, const Metadata& metadata,
                                 const TagChange& change);
/// Writes the wheel into `folder` under `name`, without checking that name, and returns the new path.
fs::path write_tagged(const Archive& archive, const packaging::WheelName& name, const TagChange& change,
                      const fs::path& folder);

}  // namespace tebuild::wheel
