#include "fuzz.hpp"
#include "tebuild/base/error.hpp"

#ifndef FUZZ_TARGET
#define FUZZ_TARGET elf
#endif

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    tebuild::fuzz::FUZZ_TARGET({reinterpret_cast<const char*>(data), size});
  } catch (const tebuild::Error&) {
    // Refusing the input is the right answer to most of them.
  }
  return 0;
}
