#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tebuild/base/text.hpp"

/// What platform tags promise.
namespace tebuild::packaging {

/// The contents of data/manylinux.json.
const nlohmann::json& manylinux_data();

/// Compares two levels as `strcmp` does. A level of manylinux is its glibc: "2_28" or "2.28".
int compare_levels(std::string_view left, std::string_view right);

/// "GLIBCXX_3.4.29" is the family GLIBCXX with the number 3.4.29; "CXXABI_TM_1" is CXXABI with none.
struct SymbolVersion {
  explicit SymbolVersion(std::string_view version);

  std::string family;
  std::string number;
};

struct Platform {
  enum class Kind { any, plain_linux, manylinux, musllinux, other };

  explicit Platform(std::string_view text);

  std::string tag;
  Kind kind = Kind::other;
  std::string arch;
  std::string glibc;  // of a manylinux tag: "2_28"
};
std::vector<Platform> platforms_of(std::string_view tag_set);
/// The manylinux tag of a set that promises most.
std::optional<Platform> oldest_manylinux_in(std::string_view tag_set);

/// The symbol versions that every Linux with some glibc has.
class Ceiling {
 public:
  enum class Verdict { allowed, too_new, unknown };

  /// `glibc` is "2_28" or "2.28".
  Ceiling(std::string_view glibc, const std::string& arch);
  Verdict judge(std::string_view version) const;
  /// The newest version that is allowed of the family of `version`, or "".
  std::string newest_like(std::string_view version) const;

 private:
  Strings newest_;
  bool complete_ = false;  // whether the table reaches this glibc and arch
};

/// The manylinux levels of an arch, oldest first.
Strings manylinux_levels(const std::string& arch);

}  // namespace tebuild::packaging
