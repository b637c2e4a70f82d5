#pragma once

#include <cstdint>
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
  std::uint64_t number = 0;  // of a size or a count
};

/// cp312 is 3.12, cu130 is 13.0, ARM64 is aarch64, "sm_100 9.0" is "90;100". Users' keys keep their text.
Spelling canonical(std::string_view key, std::string_view text);

/// The value of a framework's axis.
Spelling canonical_framework(std::string_view name, std::string_view text);

Spelling spell_boolean(std::string_view text);

/// The problem of a text that is not `what`, such as "a CUDA version".
Spelling not_a(std::string_view what, std::string_view given, std::string fix);

}  // namespace tebuild::model
