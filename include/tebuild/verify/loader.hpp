#pragma once

#include <set>
#include <string>
#include <vector>

#include "tebuild/verify/subject.hpp"

/// A model of glibc's loader, over a set of wheels as an installer would lay them out.
namespace tebuild::verify {

/// A binary and the wheel that contains it.
struct Member {
  const Subject* wheel = nullptr;
  const Binary* binary = nullptr;

  bool operator==(const Member&) const = default;
};

/// One entry of a binary's NEEDED list.
struct Dependency {
  /// From best to worst. `off_path` is a library of the set that no search path reaches: it works only if
  /// something loads it first.
  enum class Found { on_path, system, off_path, nowhere };

  std::string soname;
  Found found = Found::nowhere;
  Member library;  // for `on_path` and `off_path`
};

/// A required import that nothing loaded with the binary defines, and that is not the runtime's.
struct UnresolvedImport {
  std::string_view name;
  const binary::VersionNeed* version = nullptr;
  const Subject* provider = nullptr;  // the wheel that should have it, if that can be told
  const Binary* unlinked = nullptr;   // a library of its own wheel that has it, and is not loaded with it
};

struct LoadedBinary {
  const Binary* binary = nullptr;
  std::vector<Dependency> needed;
  bool loads_unseen = false;        // it is loaded with a library that was not given, and may define anything
  bool is_imported = false;         // it is a Python module or a program, or one of these loads it
  std::set<std::string> libraries;  // the sonames of all that it is loaded with
  std::set<std::string> frameworks;  // whose libraries it is loaded with
  std::vector<UnresolvedImport> unresolved;
};

struct Linkage {
  std::vector<LoadedBinary> binaries;  // the wheel's libraries and programs
  SubjectList neighbours;
  SubjectList cores;  // the neighbours that it is linked to, other than external ones
};

/// Resolves the libraries and symbols of each binary of `wheel`. The scans must have kept the exports.
Linkage link_wheel(const Subject& wheel, SubjectList neighbours);

}  // namespace tebuild::verify
