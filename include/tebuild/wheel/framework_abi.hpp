#pragma once

#include <string>

#include "tebuild/wheel/libraries.hpp"
#include "tebuild/wheel/scan.hpp"

/// Which versions of a framework a wheel's binaries work with, by the symbols that they import.
namespace tebuild::wheel {

/// A symbol or a library, and the path of a binary that needs it. Both are empty for none.
struct AbiNeed {
  std::string name;
  std::string binary;

  explicit operator bool() const { return !name.empty(); }
};

struct FrameworkAbi {
  AbiNeed unstable;    // the first need that binds the wheel to one minor version
  AbiNeed newest;      // the stable function that the table dates latest
  std::string lowest;  // the version that added `newest`, such as "2.10"
  AbiNeed unlisted;    // a function of the stable ABI that is newer than the table

  bool is_stable() const { return !unstable && (newest || unlisted); }
};

/// The digits that follow the framework's name in a path: "211" of `ops_torch211.so` and of
/// `torch-2.11/ops.so`. Otherwise "".
std::string framework_version_in(std::string_view path, const std::string& framework);

/// Unless the scan has kept the exports, what one binary takes from another may count as the framework's.
FrameworkAbi framework_abi(const Scan& scan, const FrameworkLibraries& framework);

}  // namespace tebuild::wheel
