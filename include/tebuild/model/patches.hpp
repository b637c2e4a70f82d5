#pragma once

#include <string>
#include <vector>

#include "tebuild/model/target.hpp"

namespace tebuild::model {

/// One entry of `patches`, as its file was when it was read.
struct Patch {
  std::string name;  // as the release file has it
  std::string text;  // empty if there is no such file
};
using Patches = std::vector<Patch>;

/// The patches of a target, in their order. A byte order mark is dropped, and so are the CRs of a file that
/// has been given Windows line ends throughout.
Patches read_patches(const Project& project, const Target& target);

/// The value of `patches` in a record. It follows from their contents, not from their names.
std::string patches_digest(const Patches& patches);

}  // namespace tebuild::model
