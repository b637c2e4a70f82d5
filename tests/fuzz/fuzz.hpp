#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

/// `tests/fuzz/run` names the target to build with -DFUZZ_TARGET. A target may throw tebuild::Error.
namespace tebuild::fuzz {

void elf(std::string_view input);
void fatbin(std::string_view input);
void kernels(std::string_view input);
void wheel_name(std::string_view input);
void zip(std::string_view input);

inline void require(bool holds) {
  if (!holds) std::abort();
}

}  // namespace tebuild::fuzz
