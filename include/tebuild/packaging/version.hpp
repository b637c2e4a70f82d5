#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>

namespace tebuild::packaging {

/// A Python package's version, in the normal form and the order of PEP 440. Numbers stay text, since
/// they may have any length.
struct Version {
  std::string epoch = "0";
  std::string release;     // "1.2.0"
  std::string pre_phase;   // "a", "b", "rc" or none
  std::string pre_number;  // this and the rest are empty where the version has no such part
  std::string post;
  std::string dev;
  std::string local;

  bool is_prerelease() const { return !pre_phase.empty() || !dev.empty(); }
  Version without_local() const;

  /// 1.0 and 1.0.0 are equal.
  std::weak_ordering operator<=>(const Version& other) const;
  bool operator==(const Version& other) const { return std::is_eq(*this <=> other); }
};

std::optional<Version> parse_version(std::string_view text);
std::string to_string(const Version& version);

/// "V1.0-RC1+Cu_13" is "1.0rc1+cu.13". Nothing if it is not a version.
std::optional<std::string> normalize_version(std::string_view text);
/// PEP 440's order for two texts. What is not a version sorts first, by its text.
std::weak_ordering compare_versions(std::string_view left, std::string_view right);

/// What stands before the first `+`. Release assets may have a second one, so this takes any text.
std::string public_version(std::string_view text);
/// What stands after the first `+`, or "".
std::string local_version(std::string_view text);

}  // namespace tebuild::packaging
