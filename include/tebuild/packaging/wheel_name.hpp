#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tebuild/packaging/requirement.hpp"
#include "tebuild/packaging/version.hpp"

namespace tebuild::packaging {

/// `name-version[-build]-python-abi-platform[-label].whl`, each part as it is spelled. A tag may be a set,
/// joined by dots.
struct WheelName {
  std::string name;
  std::string version;
  std::string build_tag;
  std::string python_tag;
  std::string abi_tag;
  std::string platform_tag;
  std::string label;  // of a wheel variant (PEP 825); "" for a plain wheel

  bool operator==(const WheelName& other) const = default;
};

/// Also takes the name of a release asset, whose version may have a second `+`. Throws Error.
WheelName parse_wheel_name(std::string_view file_name);
std::string to_string(const WheelName& name);

bool is_build_tag(std::string_view tag);
bool is_variant_label(std::string_view label);
/// Whether this can be a Python, ABI or platform tag, or a set of them.
bool is_tag_set(std::string_view tags);

/// What a name such as `p_cu13-1.0+cu13torch2.11.0+cu130cxx11abiTRUE-…` says of the binaries.
struct NameClaims {
  std::vector<unsigned> cuda_majors;  // each once; two of them contradict each other
  std::optional<bool> cxx11_abi;

  bool operator==(const NameClaims& other) const = default;
};
NameClaims claims_of(const WheelName& name);

}  // namespace tebuild::packaging
