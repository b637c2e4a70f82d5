// Preloaded into each process of a compile. It appends to a log what the process reads, looks for, writes
// and starts. A record is a letter, a text and a zero; observation.py says what each letter means.
#include "system.h"

extern char** environ;
int* __errno_location(void);
void* dlsym(void* library, const char* name);
void* dlvsym(void* library, const char* name, const char* version);
struct loaded_file {
  word address;
  const char* path;
};
int dl_iterate_phdr(int (*visit)(struct loaded_file*, word, void*), void* data);

enum { no_entry = 2, not_a_folder = 20, not_implemented = 38, access_mode = 03 };
static char log_path[path_size];
static word log_file = -1;

/// The log gets a high number, out of the way of the files that a shell numbers itself.
static void open_log(void) {
  enum { duplicate = 1030, lowest = 700 };
  const char* path = variable(environ, "TEBUILD_OBSERVATIONS");
  if (!*log_path && path && length_of(path) < path_size) copy_text(log_path, path);
  const word opened = CALL(openat, current_folder, log_path, write_only | append | close_on_exec);
  const word moved = CALL(fcntl, opened, duplicate, lowest);
  if (moved >= 0) CALL(close, opened);
  log_file = moved >= 0 ? moved : opened;
}

/// A log that would lack a record is removed, so that nothing is cached on its word.
static void note(char kind, const char* text) {
  enum { bad_file = 9 };
  const word size = length_of(text) + 1;
  const word parts[] = {(word)&kind, 1, (word)text, size};
  word written = CALL(writev, log_file, parts, 2);
  if (written == -bad_file) {
    open_log();
    written = CALL(writev, log_file, parts, 2);
  }
  if (written != 1 + size) CALL(unlinkat, current_folder, log_path);
}

static void note_path(char kind, word folder, word path, int failed) {
  const char* text = (const char*)path;
  if (!text || !*text) return;  // the call was about a file that is already open
  if (*text != '/' && (int)folder != current_folder) return note('?', "names files by an open folder");
  const int error = *__errno_location();
  if (failed && (error == no_entry || error == not_a_folder)) kind = 'A';
  note(kind, text);
}

static void note_open(word folder, word path, word flags, int failed) {
  if ((flags & (access_mode | create)) == 0) return note_path('R', folder, path, failed);
  // A file that is opened for both, and not emptied, is also an input.
  if ((flags & (access_mode | create | truncate)) == 02) note_path('R', folder, path, failed);
  if (!failed) note_path('W', folder, path, 0);
}

static void note_stream(word path, word mode, int failed) {
  const char* letters = (const char*)mode;
  const int updates = letters[1] == '+' || (letters[1] && letters[2] == '+');
  note_open(current_folder, path, *letters != 'r' ? create : updates ? 02 : 0, failed);
}

static void note_folder(void) {
  char path[path_size];
  note('F', CALL(getcwd, path, path_size) < 0 ? "" : path);
}

static int has_slash(const char* text) {
  while (*text && *text != '/') ++text;
  return *text;
}

/// With `searches`, a name without a slash is looked for in PATH.
static void note_start(word program, int searches) {
  note(searches && !has_slash((const char*)program) ? 'C' : 'T', (const char*)program);
  note('+', "");
}

static void note_library(const char* path) {
  if (has_slash(path)) note('P', path);
}

static int note_loaded(struct loaded_file* file, word size, void* data) {
  (void)size, (void)data;
  note_library(file->path);
  return 0;
}

__attribute__((destructor)) static void note_libraries(void) { dl_iterate_phdr(note_loaded, 0); }

/// gpu_steps.py caches these two programs of nvcc by themselves.
static int is_gpu_step(const char* program) {
  for (; *program; ++program) {
    const char* rest = after(program, "/cicc") ? after(program, "/cicc") : after(program, "/ptxas");
    if (rest && !*rest) return 1;
  }
  return 0;
}

static int hides_times;

/// With -lineinfo or -G, a GPU step writes each source's time into its output. It is told one time for all.
static void hide_time(word status, int failed) {
  enum { modified = 11, year_2000 = 946684800 };  // the word of `struct stat`, on both arches
  if (hides_times && !failed) ((word*)status)[modified] = year_2000;
}

static word module_number;

/// nvcc makes a module's id from the source's time and a process id if the file has no external symbol. The
/// one process that does so is told a fixed time, and a number from gpu_steps.py as its id.
static void fix_module_id(void) {
  const char* digits = variable(environ, "TEBUILD_MODULE_NUMBER");
  for (module_number = 0; digits && *digits; ++digits) module_number = module_number * 10 + (*digits - '0');
  hides_times = 1;
}

__attribute__((constructor)) static void note_process(int count, char** words) {
  char program[path_size];
  own_program(program);
  note('=', "");
  note('P', program);
  note('P', started_as());
  note_folder();
  note_libraries();
  hides_times = is_gpu_step(program);
  for (int i = 1; i < count; ++i) {
    if (*words[i] == '-') note('O', words[i]);
    if (after(words[i], "--gen_module_id_file")) fix_module_id();
  }
  if (count > 0 && variable(environ, "TEBUILD_GPU_STEPS") && is_gpu_step(program))
    become_client("--gpu-step", count, words, environ);
}

// Every hooked function takes at most six integers or pointers, which both arches pass in registers.
typedef word (*function)(word, ...);

static word absent(word unused, ...) {
  (void)unused;
  *__errno_location() = not_implemented;
  return -1;
}

/// dlsym misses functions that only old programs use, and in old releases it gives the oldest version.
static function next(const char* name, const char* version) {
  void* const after_this_library = (void*)-1;
#if defined(__aarch64__)
  if (version) version = "GLIBC_2.17";
#endif
  const int error = *__errno_location();
  void* found = version ? dlvsym(after_this_library, name, version) : dlsym(after_this_library, name);
  *__errno_location() = error;
  return found ? (function)found : absent;
}

#define HOOK_OF(version, name, before, afterwards)                                 \
  word hook_##name(word a, word b, word c, word d, word e, word f) __asm__(#name); \
  word hook_##name(word a, word b, word c, word d, word e, word f) {               \
    static function real;                                                          \
    if (!real) real = next(#name, version);                                        \
    before;                                                                        \
    const word result = real(a, b, c, d, e, f);                                    \
    afterwards;                                                                    \
    return result;                                                                 \
  }
#define HOOK(name, afterwards) HOOK_OF(0, name, , afterwards)
#define HOOK_64(name, afterwards) HOOK(name, afterwards) HOOK(name##64, afterwards)
#define FAILED ((int)result < 0)
#define LOOKED(folder, path) note_path('L', folder, path, FAILED)
#define WROTE(folder, path) note_path('W', folder, path, FAILED)
#define RESOLVED(path) note_path('N', current_folder, path, 0)
#define STARTS(name, searches) HOOK_OF(0, name, note_start(a, searches), note('-', ""))
#define SPAWNS(name, searches) \
  HOOK_OF("GLIBC_2.15", name, note_start(b, searches), if ((int)result) note('-', ""))
#define UNOBSERVED(name, what) HOOK_OF(0, name, note('?', what), )

HOOK_64(open, note_open(current_folder, a, b, FAILED))
HOOK_64(openat, note_open(a, b, c, FAILED))
HOOK(__open_2, note_open(current_folder, a, b, FAILED))
HOOK(__open64_2, note_open(current_folder, a, b, FAILED))
HOOK(__openat_2, note_open(a, b, c, FAILED))
HOOK(__openat64_2, note_open(a, b, c, FAILED))
HOOK_64(fopen, note_stream(a, b, !result))
HOOK_64(freopen, note_stream(a, b, !result))

HOOK_64(stat, LOOKED(current_folder, a); hide_time(b, FAILED))
HOOK_64(lstat, LOOKED(current_folder, a))
HOOK_64(fstatat, LOOKED(a, b))
HOOK(statx, LOOKED(a, b))
HOOK_OF("GLIBC_2.2.5", __xstat, , LOOKED(current_folder, b); hide_time(c, FAILED))
HOOK_OF("GLIBC_2.2.5", __xstat64, , LOOKED(current_folder, b); hide_time(c, FAILED))
HOOK_OF("GLIBC_2.2.5", __lxstat, , LOOKED(current_folder, b))
HOOK_OF("GLIBC_2.2.5", __lxstat64, , LOOKED(current_folder, b))
HOOK_OF("GLIBC_2.4", __fxstatat, , LOOKED(b, c))
HOOK_OF("GLIBC_2.4", __fxstatat64, , LOOKED(b, c))
HOOK(access, LOOKED(current_folder, a))
HOOK(eaccess, LOOKED(current_folder, a))
HOOK(euidaccess, LOOKED(current_folder, a))
HOOK(faccessat, LOOKED(a, b))

HOOK_OF("GLIBC_2.3", realpath, , RESOLVED(a))
HOOK(__realpath_chk, RESOLVED(a))
HOOK(canonicalize_file_name, RESOLVED(a))
HOOK(readlink, RESOLVED(a))
HOOK(__readlink_chk, RESOLVED(a))
HOOK(readlinkat, note_path('N', a, b, 0))
HOOK(opendir, note_path('D', current_folder, a, !result))
HOOK_64(scandir, note_path('D', current_folder, a, FAILED))

HOOK_64(creat, WROTE(current_folder, a))
HOOK_64(mkstemp, WROTE(current_folder, a))
HOOK_64(mkstemps, WROTE(current_folder, a))
HOOK_64(mkostemp, WROTE(current_folder, a))
HOOK(mkdir, if (!FAILED) WROTE(current_folder, a))
HOOK(rename, WROTE(current_folder, b))
HOOK(renameat, WROTE(c, d))
HOOK(renameat2, WROTE(c, d))
HOOK(link, WROTE(current_folder, b))
HOOK(linkat, WROTE(c, d))
HOOK(symlink, WROTE(current_folder, b))
HOOK(symlinkat, WROTE(b, c))

HOOK_OF(0, getpid, if (module_number) return module_number, )

HOOK(chdir, note_folder())
HOOK(fchdir, note_folder())
HOOK_OF(0, dlclose, note_libraries(), )

STARTS(execv, 0)
STARTS(execve, 0)
STARTS(execvp, 1)
STARTS(execvpe, 1)
SPAWNS(posix_spawn, 0)
SPAWNS(posix_spawnp, 1)
HOOK_OF(0, system, if (a) note('+', ""), )
HOOK_OF(0, popen, note('+', ""), )

UNOBSERVED(localtime, "uses the clock or a file's time")
UNOBSERVED(localtime_r, "uses the clock or a file's time")
UNOBSERVED(connect, "talks to another process")
UNOBSERVED(fexecve, "starts a program by an open file")
UNOBSERVED(execveat, "starts a program by an open file")
UNOBSERVED(fdopendir, "names files by an open folder")
UNOBSERVED(glob, "searches for files by a pattern")
UNOBSERVED(glob64, "searches for files by a pattern")

static void note_system_call(word number, word a, word b, word c, word result) {
  switch (number) {
#if defined(__x86_64__)
    case SYS_open:
      return note_open(current_folder, a, b, FAILED);
    case SYS_stat:
    case SYS_lstat:
    case SYS_access:
      return LOOKED(current_folder, a);
#endif
    case SYS_openat:
      return note_open(a, b, c, FAILED);
#if defined(SYS_statx)
    case SYS_statx:
#endif
    case SYS_newfstatat:
    case SYS_faccessat:
      return LOOKED(a, b);
  }
}

word hook_syscall(word number, word a, word b, word c, word d, word e, word f) __asm__("syscall");
word hook_syscall(word number, word a, word b, word c, word d, word e, word f) {
  static function real;
  if (!real) real = next("syscall", 0);
  if (number == SYS_execve) return hook_execve(a, b, c, 0, 0, 0);
  const word result = real(number, a, b, c, d, e, f);
  note_system_call(number, a, b, c, result);
  return result;
}

/// Allocators call this while they start, when dlsym cannot yet be used.
word hook_getenv(const char* name) __asm__("getenv");
word hook_getenv(const char* name) {
  note('V', name);
  return (word)variable(environ, name);
}
HOOK(secure_getenv, note('V', (const char*)a))

/// The call at the end becomes a jump, so the loader still searches the RPATH of the real caller.
word hook_dlopen(word path, word flags) __asm__("dlopen");
word hook_dlopen(word path, word flags) {
  if (path) note_library((const char*)path);
  return next("dlopen", 0)(path, flags);
}

/// execl and its like take their arguments as a list that ends with a null.
#define STARTS_FROM_LIST(name, by_vector, environment)                        \
  word hook_##name(word program, ...) __asm__(#name);                         \
  word hook_##name(word program, ...) {                                       \
    __builtin_va_list list;                                                   \
    word count = 1;                                                           \
    __builtin_va_start(list, program);                                        \
    while (__builtin_va_arg(list, word)) ++count;                             \
    __builtin_va_end(list);                                                   \
    word words[count];                                                        \
    __builtin_va_start(list, program);                                        \
    for (word i = 0; i < count; ++i) words[i] = __builtin_va_arg(list, word); \
    const word variables = environment;                                       \
    __builtin_va_end(list);                                                   \
    return hook_##by_vector(program, (word)words, variables, 0, 0, 0);        \
  }
STARTS_FROM_LIST(execl, execv, 0)
STARTS_FROM_LIST(execlp, execvp, 0)
STARTS_FROM_LIST(execle, execve, __builtin_va_arg(list, word))
