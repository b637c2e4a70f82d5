// What the native parts of the wrapper need of Linux. They link no C library, so one build of them
// serves every image of its arch.
#pragma once

#include <sys/syscall.h>

typedef long word;

enum { current_folder = -100, path_size = 4096, interrupted = 4 };
enum { write_only = 01, create = 0100, truncate = 01000, append = 02000, close_on_exec = 02000000 };

/// Returns the result, or minus the error's number.
static inline word system_call(word number, word a, word b, word c, word d, word e, word f) {
#if defined(__x86_64__)
  register word r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  return number;
#elif defined(__aarch64__)
  register word x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
  register word x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
  return x0;
#else
#error "tebuild runs on x86_64 and aarch64"
#endif
}

#define CALL(...) CALL_WITH_SIX(__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define CALL_WITH_SIX(name, a, b, c, d, e, f, ...) \
  system_call(SYS_##name, (word)(a), (word)(b), (word)(c), (word)(d), (word)(e), (word)(f))

static inline word length_of(const char* text) {
  word length = 0;
  while (text[length]) ++length;
  return length;
}

/// The rest of `text`, or null if it does not start with `prefix`.
static inline const char* after(const char* text, const char* prefix) {
  for (; *prefix; ++prefix, ++text)
    if (*text != *prefix) return 0;
  return text;
}

/// Copies the text with its final zero, and returns the place of that zero.
static inline char* copy_text(char* to, const char* text) {
  while ((*to = *text++)) ++to;
  return to;
}

/// Writes the number's digits, and returns the place after them.
static inline char* copy_number(char* to, word number) {
  word unit = 1;
  while (unit * 10 <= number) unit *= 10;
  for (; unit > 0; unit /= 10) *to++ = (char)('0' + number / unit % 10);
  *to = 0;
  return to;
}

static inline const char* variable(char** environment, const char* name) {
  for (; environment && *environment; ++environment) {
    const char* rest = after(*environment, name);
    if (rest && *rest == '=') return rest + 1;
  }
  return 0;
}

/// The folder that has the client and the server's socket.
static inline const char* wrapper_folder(char** environment) {
  const char* folder = variable(environment, "TEBUILD_WRAPPER");
  return folder && length_of(folder) < path_size / 2 ? folder : "/opt/tebuild/wrapper";
}

/// Writes the path of this process's program, with its links resolved, into `path_size` bytes.
static inline void own_program(char* path) {
  const word length = CALL(readlinkat, current_folder, "/proc/self/exe", path, path_size - 1);
  path[length < 0 ? 0 : length] = 0;
}

// The two libraries find this function in the process that they are loaded into.
__attribute__((weak)) unsigned long getauxval(unsigned long type);

/// The path that was given to execve.
static inline const char* started_as(void) {
  enum { at_execfn = 31 };
  return (const char*)getauxval(at_execfn);
}

/// Replaces this process by the client, which gets `request`, this program's path and its arguments.
static inline void become_client(const char* request, int count, char** words, char** environment) {
  char client[path_size];
  copy_text(copy_text(client, wrapper_folder(environment)), "/client");
  const char* all[count + 3];
  all[0] = client;
  all[1] = request;
  all[2] = started_as();
  for (int i = 1; i <= count; ++i) all[i + 2] = words[i];
  CALL(execve, client, all, environment);
}
