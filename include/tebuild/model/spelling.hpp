#pragma once

#include <string>
#include <string_view>

#include "tebuild/base/text.hpp"

/// The keys that tebuild knows, and the one spelling of each of their values.
namespace tebuild::model {

/// python, torch, cuda, arch, cxx11_abi, sm and image.
const Strings& known_keys();
bool is_known_key(std::string_view key);
/// A letter or `_`, then letters, digits, `_` and `-`: what GitHub allows after `matrix.`.
bool is_identifier(std::string_view text);

struct Spelling {
  std::string text;  // canonical; as it was given when there is a problem
  std::string problem;
  std::string fix;
};

/// cp312 is 3.12, cu130 is 13.0, ARM64 is aarch64, "sm_100 9.0" is "90;100". Users' keys keep their text.
Spelling canonical(std::string_view key, std::string_view text);

/// "90", "100" and "100a" of a canonical "90;100;100a".
Strings sm_targets(std::string_view sm);
/// The canonical set of canonical targets.
std::string sm_set(Strings targets);

}  // namespace tebuild::model
