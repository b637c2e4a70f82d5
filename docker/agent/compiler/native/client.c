// Runs in a compiler's place. It tells the server what was called, and then does as it is told.
//
// The compiler is a child of this process and not of the server, so it has the caller's limits, open files
// and process group. caller.py has the other side of the messages.
#include "system.h"

/// The start of every message. `size` bytes follow.
struct header {
  word size, numbers[3];
};
enum order { run_program, become_program, write_text, end };
enum { unix_domain = 1, stream = 1, path_only = 010000000, child_ended = 17 };

/// Reads or writes, and returns whether all the bytes passed.
static int transfer(word call, word file, const void* bytes, word size) {
  for (word passed = 0; passed < size;) {
    const word more = system_call(call, file, (word)bytes + passed, size - passed, 0, 0, 0);
    if (more <= 0 && more != -interrupted) return 0;
    if (more > 0) passed += more;
  }
  return 1;
}

static void write_all(word file, const void* bytes, word size) { transfer(SYS_write, file, bytes, size); }

static void fail(const char* what, const char* subject) {
  const char* parts[] = {"tebuild: ", what, subject, "\n"};
  for (int i = 0; i < 4; ++i) write_all(2, parts[i], length_of(parts[i]));
  CALL(exit_group, 127);
}

static void receive(word server, void* bytes, word size) {
  if (!transfer(SYS_read, server, bytes, size)) fail("the compiler wrapper's server has ended", "");
}

static void* allocate(word size) {
  enum { read_and_write = 3, private_and_anonymous = 0x22 };
  const word address = CALL(mmap, 0, size + 1, read_and_write, private_and_anonymous, -1, 0);
  if (address < 0) fail("out of memory", "");
  return (void*)address;
}

/// The socket is named through its open folder, since an address has room for only 107 bytes.
static word connect_to_server(const char* folder) {
  struct {
    unsigned short family;
    char path[108];
  } address;
  address.family = unix_domain;
  const word opened = CALL(openat, current_folder, folder, path_only | close_on_exec);
  char* at = copy_text(copy_number(copy_text(address.path, "/proc/self/fd/"), opened), "/socket");
  const word server = CALL(socket, unix_domain, stream | close_on_exec);
  if (CALL(connect, server, &address, at + 1 - (char*)&address) < 0)
    fail("the compiler wrapper has no server in ", folder);
  return server;
}

static void send_call(word server, word count, char** words, char** environment) {
  word size = sizeof(struct header) + path_size;
  for (char** each = words; *each; ++each) size += length_of(*each) + 1;
  for (char** each = environment; *each; ++each) size += length_of(*each) + 1;
  struct header* header = allocate(size);
  char* at = (char*)(header + 1);
  const word folder_size = CALL(getcwd, at, path_size);
  if (folder_size < 0) fail("the working folder is gone", "");
  at += folder_size;
  for (char** each = words; *each; ++each) at = copy_text(at, *each) + 1;
  for (char** each = environment; *each; ++each) at = copy_text(at, *each) + 1;
  header->size = at - (char*)(header + 1);
  header->numbers[0] = count;
  header->numbers[1] = CALL(umask, 0);
  CALL(umask, header->numbers[1]);
  write_all(server, header, at - (char*)header);
}

/// `text` has the files for the three standard streams, a folder, a program, its arguments and variables.
static void become(char* text, word size, word count) {
  char** fields = allocate((size + 2) * (word)sizeof(char*));
  word next = 0;
  for (char* at = text; at < text + size; at += length_of(at) + 1) {
    fields[next++] = at;
    if (next == 5 + count) ++next;  // the null that ends the arguments
  }
  for (word number = 0; number < 3; ++number) {
    if (!*fields[number]) continue;
    const word flags = close_on_exec | (number == 0 ? 0 : write_only | create | truncate);
    const word file = CALL(openat, current_folder, fields[number], flags, 0644);
    if (CALL(dup3, file, number) < 0) fail("cannot open ", fields[number]);
  }
  if (*fields[3] && CALL(chdir, fields[3]) < 0) fail("cannot enter ", fields[3]);
  CALL(execve, fields[4], fields + 5, fields + 6 + count);
  fail("cannot start ", fields[4]);
}

static void run(word server, char* text, word size, word count) {
  const word child = CALL(clone, child_ended);
  if (child < 0) fail("cannot start a process", "");
  if (child == 0) become(text, size, count);
  static struct {
    word user_seconds, user_microseconds, system_seconds, system_microseconds, peak_kilobytes, others[13];
  } usage;
  int status = 127 << 8;
  while (CALL(wait4, child, &status, 0, &usage) == -interrupted) continue;
  const word microseconds = (usage.user_seconds + usage.system_seconds) * 1000000 + usage.user_microseconds +
                            usage.system_microseconds;
  const struct header ended = {0, {status, microseconds, usage.peak_kilobytes}};
  write_all(server, &ended, sizeof ended);
}

/// A negative status is a signal's number.
static void end_with(word status) {
  if (status < 0) CALL(kill, CALL(getpid, 0), -status);
  CALL(exit_group, status < 0 ? 128 - status : status);
}

/// At the start, the stack has the number of arguments, the arguments and the variables.
__attribute__((used)) static void serve(word* stack) {
  char** words = (char**)(stack + 1);
  char** environment = words + stack[0] + 1;
  const word server = connect_to_server(wrapper_folder(environment));
  send_call(server, stack[0] - 1, words + 1, environment);
  for (;;) {
    struct header order;
    receive(server, &order, sizeof order);
    if (order.numbers[0] == end) end_with(order.numbers[1]);
    char* text = allocate(order.size);
    receive(server, text, order.size);
    if (order.numbers[0] == run_program) run(server, text, order.size, order.numbers[1]);
    if (order.numbers[0] == become_program) become(text, order.size, order.numbers[1]);
    if (order.numbers[0] == write_text) write_all(order.numbers[1], text, order.size);
  }
}

#if defined(__x86_64__)
__asm__(".text\n.globl _start\n_start:\nmov %rsp, %rdi\ncall serve");
#else
__asm__(".text\n.globl _start\n_start:\nmov x0, sp\nbl serve");
#endif
