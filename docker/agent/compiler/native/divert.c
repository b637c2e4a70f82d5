// The loader puts this library into every process of a build. A process that is a compiler becomes the
// client before it begins, by whichever path or link it was started, and even from a read-only folder.
#include "system.h"

/// Whether the file is named like gcc, x86_64-linux-gnu-g++-12 or clang-14.
static int is_compiler(const char* path) {
  static const char names[][8] = {"cc", "c++", "gcc", "g++", "clang", "clang++", "nvcc"};
  for (const char* at = path; *at; ++at) {
    if (*at != '/' && *at != '-') continue;
    for (unsigned i = 0; i < sizeof names / sizeof *names; ++i) {
      const char* rest = after(at + 1, names[i]);
      while (rest && (*rest == '-' || *rest == '.' || (*rest >= '0' && *rest <= '9'))) ++rest;
      if (rest && !*rest) return 1;
    }
  }
  return 0;
}

__attribute__((constructor)) static void divert(int count, char** words, char** environment) {
  if (count < 1 || variable(environment, "TEBUILD_UNWRAPPED")) return;
  char program[path_size];
  own_program(program);
  if (is_compiler(program)) become_client(program, count, words, environment);
}

/// AddressSanitizer refuses to start unless its own library is the first.
const char* __asan_default_options(void) { return "verify_asan_link_order=0"; }
