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

static int have_same_bytes(word one, word other) {
  word first[512], second[512];
  for (word at = 0;; at += (word)sizeof first) {
    const word size = CALL(pread64, one, first, sizeof first, at);
    if (size != CALL(pread64, other, second, sizeof second, at) || size <= 0) return size == 0;
    for (word i = 0; i < size / (word)sizeof(word); ++i)
      if (first[i] != second[i]) return 0;
  }
}

/// A copy of the row's gcc or g++ may have any name. The wrapper's folder has a link to each, named after its
/// size. cpp and gfortran can have that size too.
static int is_copy_of_compiler(const char* program, char** environment) {
  enum { from_the_end = 2 };
  const word file = CALL(openat, current_folder, program, close_on_exec);
  const word size = CALL(lseek, file, 0, from_the_end);
  int is_copy = 0;
  for (word number = 0; size > 0 && number < 2 && !is_copy; ++number) {
    char link[path_size];
    char* at = copy_number(copy_text(copy_text(link, wrapper_folder(environment)), "/size-"), size);
    copy_number(copy_text(at, "-"), number);
    const word compiler = CALL(openat, current_folder, link, close_on_exec);
    if (compiler < 0) continue;
    is_copy = have_same_bytes(file, compiler);
    CALL(close, compiler);
  }
  CALL(close, file);
  return is_copy;
}

__attribute__((constructor)) static void divert(int count, char** words, char** environment) {
  if (count < 1 || variable(environment, "TEBUILD_UNWRAPPED")) return;
  char program[path_size];
  own_program(program);
  if (has_compilers_name(program) || is_copy_of_compiler(program, environment))
    become_client(program, count, words, environment);
}

/// AddressSanitizer refuses to start unless its own library is the first.
const char* __asan_default_options(void) { return "verify_asan_link_order=0"; }
