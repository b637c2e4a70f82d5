#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tebuild/base/text.hpp"
#include "tebuild/packaging/marker.hpp"
#include "tebuild/packaging/version.hpp"

namespace tebuild::packaging {

bool is_distribution_name(std::string_view name);
/// "Demo.Core" is "demo_core" in file names and comparisons, and "demo-core" on an index (PEP 503).
std::string normalize_name(std::string_view name, char separator = '_');

/// One clause of PEP 440, such as `>=2.9` or `==2.11.*`.
struct Specifier {
  std::string op;
  std::string version;  // as written

  /// Pre-releases count like any other version.
  bool allows(const Version& candidate) const;
};

/// Clauses between commas, as in Requires-Python. Nothing if pip refuses one, such as `>=2.9.*`.
std::optional<std::vector<Specifier>> parse_specifiers(std::string_view text);

/// A requirement of PEP 508: `name[extras] specifiers; marker`, or `name @ url`.
struct Requirement {
  std::string name;  // normalised
  Strings extras;    // normalised
  std::vector<Specifier> specifiers;
  std::string url;
  Marker marker;

  bool allows(const Version& candidate) const;
};

/// Nothing for text that pip refuses as a requirement, such as a path.
std::optional<Requirement> parse_requirement(std::string_view text);
/// Requirements that differ only in spelling give the same text.
std::string to_string(const Requirement& requirement);
/// The normalised name that starts a requirement, whatever follows it; "" for a URL or a path.
std::string requirement_name(std::string_view text);

}  // namespace tebuild::packaging
