#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tebuild/base/diagnostic.hpp"
#include "tebuild/base/text.hpp"
#include "tebuild/model/target.hpp"
#include "tebuild/wheel/tag.hpp"

namespace tebuild::verify {

// The rules are written in the vocabulary of wheel/: archives, scans, binaries and reports.
using namespace wheel;

/// What a wheel must meet, beyond its own name. What is left empty is not checked.
struct Expectation {
  std::string id;  // of its target
  Strings needs;   // the ids of the targets that it is installed with

  model::SmSet sm;   // native code, here or, if this wheel has none, elsewhere in the set
  model::SmSet ptx;  // PTX, in the same places
  std::optional<model::Arch> arch;
  unsigned cuda_major = 0;
  std::optional<bool> cxx11_abi;
  bool states_cxx11_abi = false;  // else it is its framework's, which binds only the imports from that
  std::string framework_version;  // that it was built against
  std::string manylinux;          // a ceiling such as "2_35", also for a linux_* wheel

  // With `shared_by`:
  Strings pythons;             // the Pythons that it serves
  std::string framework;       // the framework whose versions it serves
  Strings framework_versions;  // those versions

  bool is_compiled = false;     // it must contain a binary and, for a CUDA row, GPU code
  bool has_asset_name = false;  // the release file asks for this file name, whatever METADATA says
  bool has_core = false;   // its GPU code may be in a core; if that is not in the set, `sm` is unverified
  bool has_image = false;  // it is for the row's own image, which has its framework and CUDA
  bool will_be_loaded = false;  // the smoke test asks the real loader about its libraries
  bool rehearsal = false;       // the targets that a rehearsal asked nvcc for stand for GPU code
  bool prebuilt = false;        // others built it, so a build folder in its RPATH is only a warning

  Strings optional_binaries;  // patterns for the paths of those that need not load
  model::Waivers waived;
};

/// What the release file promises of this target's wheel. The caller sets what depends on other targets or
/// on the occasion: `is_compiled`, `has_asset_name` and `has_core`.
Expectation expectation_of(const model::Target& target);

struct Candidate {
  fs::path file;
  Expectation expected;
};

/// Checks each wheel, and then all of them as a set. A finding's `where.file` is its wheel's path.
/// One that is waived, or is about an optional binary, is a note.
Diagnostics verify(const std::vector<Candidate>& wheels);

/// Writes the retagged wheel into `folder` and returns its path. Throws FindingsError if the wheel's contents
/// contradict what its new name would promise.
fs::path checked_tag(const fs::path& input, const wheel::TagChange& change, const fs::path& folder);

/// What a release file promises of the wheel `file`. Its target is the one that the manifest beside it
/// names, or else the one that its name fits. Of several that fit, only what they share is expected.
/// A wheel of no target, or of several, adds to `findings`.
Expectation expectation_in(const model::Project& project, const std::vector<model::Target>& targets,
                           const fs::path& file, Diagnostics& findings);

}  // namespace tebuild::verify
