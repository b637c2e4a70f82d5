#pragma once

#include <set>
#include <string>
#include <vector>

#include "tebuild/wheel/scan.hpp"

/// What a wheel's binaries need from outside the wheel.
namespace tebuild::wheel {

/// The sonames that the binaries need and the wheel does not contain, the system's too.
std::set<std::string> needed_libraries(const Scan& scan);

struct UndefinedSymbol {
  const Binary* binary = nullptr;  // that imports it
  std::string_view name;
  const binary::VersionNeed* version = nullptr;  // with the library that must have it; null if unversioned
};
/// The symbols that the binaries require and the wheel does not define. The scan must have kept the exports.
/// If `is_wanted` is given, only the symbols that it accepts are listed.
std::vector<UndefinedSymbol> undefined_symbols(const Scan& scan,
                                               bool (*is_wanted)(std::string_view) = nullptr);

/// Whether the manylinux ceilings apply to this need. `bundled` is `Scan::libraries()`.
bool has_ceiling(const binary::VersionNeed& need, const std::set<std::string>& bundled);

/// An import that some systems' library does not have, whatever its version says.
struct ForbiddenSymbol {
  const Binary* binary = nullptr;
  std::string_view name;
  std::string library;
  std::string allowed_from;  // a manylinux level, or "never"
};
std::vector<ForbiddenSymbol> forbidden_symbols(const Scan& scan);

/// The oldest level, such as "2_28" and not below `floor`, that allows the binaries; "" if none does.
std::string oldest_manylinux(const Scan& scan, const std::string& arch, const std::string& floor = {});

}  // namespace tebuild::wheel
