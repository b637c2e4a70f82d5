#pragma once

#include <string>
#include <vector>

#include "tebuild/agent/tasks.hpp"
#include "tebuild/model/recipe.hpp"

namespace tebuild::verify {

struct TestedBinary {
  std::string path;
  std::string unloadable;  // what it is instead of a library, such as "a program"
  bool is_module = false;  // Python imports it, and then binds all of its symbols
  Strings needless_libpythons;
};

/// A wheel that a test installs.
struct TestedWheel {
  fs::path file;
  std::string package;  // as an index spells it
  std::string version;
  bool third_party = false;  // prebuilt
  Strings requirements;      // its Requires-Dist
  Strings optional;
  model::Waivers waive;
  std::vector<TestedBinary> binaries;
  std::vector<agent::LibraryToLoad> libraries;  // those of `binaries` that can be loaded
  bool has_start_up_code = false;               // entry points, or a .pth file
};

/// Reads only the wheel's metadata.
TestedWheel describe_wheel(const fs::path& file, const model::Recipe& recipe, bool third_party);
/// Fills in the rest, for a test with `python`, such as "3.13t".
void list_binaries(TestedWheel& tested, const std::string& python);

}  // namespace tebuild::verify
