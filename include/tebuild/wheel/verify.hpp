#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tebuild/base/diagnostic.hpp"
#include "tebuild/base/text.hpp"
#include "tebuild/model/target.hpp"

namespace tebuild::wheel {

/// What a wheel must live up to, beyond its own name. What is left empty is not checked.
struct Expectation {
  Strings sm;  // "100", "100a": native code, here or, if this wheel has none, elsewhere in the set
  std::string arch;
  std::string cuda_major;
  std::optional<bool> cxx11_abi;
  std::string manylinux;        // a ceiling such as "2_35", also for a linux_* wheel
  bool has_asset_name = false;  // the release file asks for this file name, whatever METADATA says
  bool has_core = false;  // its GPU code may be in a core; if that is not in the set, `sm` is unverified
  bool prebuilt = false;  // others built it, so a build folder in its RPATH is only a warning
};

/// What the release file promises of this target's wheel.
Expectation expectation_of(const model::Target& target);

struct Candidate {
  std::filesystem::path file;
  Expectation expected;
};

/// Checks each wheel, and then all of them as a set. A finding's `where.file` is its wheel's path.
Diagnostics verify(const std::vector<Candidate>& wheels);

}  // namespace tebuild::wheel
