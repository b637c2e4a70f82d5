#include "tebuild/sys/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <utility>

#include "tebuild/base/error.hpp"
#include "tebuild/sys/clock.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/signals.hpp"

namespace tebuild::sys {
namespace {

constexpr double seconds_before_kill = 3;

class Pipe {
 public:
  Pipe() {
    if (pipe2(ends_.data(), O_CLOEXEC) != 0) throw_file_error("open", "a pipe");
  }
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe() {
    close(ends_[0]);
    close_writer();
  }
  int reader() const { return ends_[0]; }
  int writer() const { return ends_[1]; }
  void close_writer() {
    if (ends_[1] >= 0) close(std::exchange(ends_[1], -1));
  }

 private:
  std::array<int, 2> ends_{};
};

std::vector<char*> pointers_to(Strings& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

pid_t spawn(const Process& process, int out, int err) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  if (!process.use_terminal) {
    const char* input = process.input_file.empty() ? "/dev/null" : process.input_file.c_str();
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, input, O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, process.on_output ? out : err, STDERR_FILENO);
    // In a group of its own, Ctrl-C reaches the child only through us, after we have noted it.
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  }
  Strings argv = process.argv;
  Strings variables = process.variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name(*entry, std::strcspn(*entry, "=") + 1);
    if (std::ranges::none_of(process.variables,
                             [&](const std::string& own) { return own.starts_with(name); }))
      variables.emplace_back(*entry);
  }
  pid_t child = 0;
  const int failure = posix_spawnp(&child, argv.front().c_str(), &actions, &attributes,
                                   pointers_to(argv).data(), pointers_to(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (failure != 0) {
    throw Error(ExitCode::environment, "cannot start " + argv.front() + ": " + std::strerror(failure),
                failure == ENOENT ? "install it, or put it on PATH" : "");
  }
  return child;
}

int wait_for(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void collect_output(const Process& process, pid_t child, std::array<pollfd, 2> pipes, ProcessResult& result) {
  Deadline kill_time;
  std::vector<char> buffer(1 << 16);
  while (pipes[0].fd >= 0 || pipes[1].fd >= 0) {
    if (!result.stopped && (process.should_stop ? process.should_stop() : interrupted())) {
      result.stopped = true;
      kill_time = Deadline(seconds_before_kill);
      kill(-child, SIGTERM);
    } else if (result.stopped && kill_time.has_passed()) {
      kill(-child, SIGKILL);
      return;
    }
    if (poll(pipes.data(), pipes.size(), 100) <= 0) continue;
    for (pollfd& pipe : pipes) {
      if (pipe.revents == 0) continue;
      const ssize_t size = read(pipe.fd, buffer.data(), buffer.size());
      if (size <= 0) {
        pipe.fd = -1;
      } else if (process.on_output) {
        process.on_output({buffer.data(), static_cast<std::size_t>(size)});
      } else {
        (&pipe == pipes.data() ? result.out : result.err)
            .append(buffer.data(), static_cast<std::size_t>(size));
      }
    }
  }
}

}  // namespace

ProcessResult run(const Process& process) {
  Pipe out;
  Pipe err;
  const pid_t child = spawn(process, out.writer(), err.writer());
  out.close_writer();
  err.close_writer();
  ProcessResult result;
  try {
    collect_output(process, child, {{{out.reader(), POLLIN, 0}, {err.reader(), POLLIN, 0}}}, result);
  } catch (...) {
    kill(-child, SIGKILL);
    wait_for(child);
    throw;
  }
  result.status = wait_for(child);
  if (!process.should_stop && !process.use_terminal) throw_if_interrupted();
  return result;
}

std::optional<fs::path> find_program(std::string_view name) {
  for (const std::string& folder : split(environment("PATH"), ':')) {
    fs::path candidate = fs::path(folder) / name;
    std::error_code ignored;
    if (access(candidate.c_str(), X_OK) == 0 && !fs::is_directory(candidate, ignored)) return candidate;
  }
  return std::nullopt;
}

}  // namespace tebuild::sys
