#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tebuild/base/text.hpp"

/// What platform tags promise, and which names belong to whom. The facts are in data/manylinux.json.
namespace tebuild::wheel {

/// Negative, zero or positive. A level of manylinux is its glibc: "2_28" or "2.28".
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

/// "2_28" of that, of "2.28" or of "manylinux_2_28". Throws for anything else.
std::string parse_manylinux(std::string_view text);
/// The manylinux levels of an arch, oldest first.
Strings manylinux_levels(const std::string& arch);
/// Whether every Linux with that glibc has it; without a glibc, whether a recent one does.
bool is_system_library(const std::string& soname, std::string_view glibc = {});

/// For a symbol that some systems' copy of `library` does not have, although its version suggests so: the
/// first level at which all have it, or "never". Otherwise "".
std::string first_level_with(const std::string& library, std::string_view symbol);

/// Whether `name` matches a pattern in one of the data file's lists, such as "build_folders".
bool is_listed(const char* list, const std::string& name);
/// "libcudart-9335f6a2.so.12", as auditwheel renames what it bundles, is "libcudart.so.12".
std::string without_hash(std::string_view library);

}  // namespace tebuild::wheel
