// The loader puts this library into every process of a build. A process that is a compiler becomes the
// client before it begins, by whichever path or link it was started, and even from a read-only folder.
#include "system.h"

/// Whether the file is named like gcc, x86_64-linux-gnu-g++-12 or clang-14.
static int has_compilers_name(const char* path) {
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

/// A copy of the row's compiler may have any name. The wrapper's folder has a file for each one's size.
static int has_compilers_size(const char* program, char** environment) {
  enum { from_the_end = 2 };
  const word file = CALL(openat, current_folder, program, close_on_exec);
  const word size = CALL(lseek, file, 0, from_the_end);
  CALL(close, file);
  char mark[path_size];
  copy_number(copy_text(copy_text(mark, wrapper_folder(environment)), "/size-"), size);
  return size > 0 && CALL(faccessat, current_folder, mark) == 0;
}

__attribute__((constructor)) static void divert(int count, char** words, char** environment) {
  if (count < 1 || variable(environment, "TEBUILD_UNWRAPPED")) return;
  char program[path_size];
  own_program(program);
  if (has_compilers_name(program) || has_compilers_size(program, environment))
    become_client(program, count, words, environment);
}

/// AddressSanitizer refuses to start unless its own library is the first.
const char* __asan_default_options(void) { return "verify_asan_link_order=0"; }
