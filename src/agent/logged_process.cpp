#include "tebuild/agent/logged_process.hpp"

#include <chrono>

#include "tebuild/agent/task_log.hpp"
#include "tebuild/agent/tasks.hpp"
#include "tebuild/sys/signals.hpp"

namespace tebuild::agent {
namespace {

constexpr std::size_t longest_line = 2 << 20;

}  // namespace

void throw_if_stopped(const sys::Deadline& deadline, std::string_view detail) {
  sys::throw_if_interrupted();
  if (deadline.has_passed())
    throw Failure(Cause::timeout, "the time that --timeout allows is over" + std::string(detail));
}

sys::ProcessResult run_by_line(const Strings& argv, const fs::path& input, const sys::Deadline& deadline,
                               const std::function<void(std::string_view)>& take) {
  std::string pending;
  const auto on_output = [&](std::string_view piece) {
    for (std::size_t end = 0; (end = piece.find('\n')) != std::string_view::npos;
         piece.remove_prefix(end + 1)) {
      take(pending.append(piece.substr(0, end + 1)));
      pending.clear();
    }
    if (pending.size() > longest_line) {
      // Between words if possible: half a secret would not be masked.
      const std::size_t space = pending.find_last_of(" \t\r");
      const std::size_t end =
          space != std::string::npos && space > longest_line / 2 ? space + 1 : pending.size();
      take(std::string_view(pending).substr(0, end));
      pending.erase(0, end);
    }
    pending += piece;
  };
  sys::ProcessResult result =
      sys::run({.argv = argv, .input_file = input, .on_output = on_output, .should_stop = [&] {
                  return sys::interrupted() || deadline.has_passed();
                }});
  if (!pending.empty()) take(pending);
  return result;
}

void run_logged(const Strings& argv, const std::string& what, const sys::Deadline& deadline, TaskLog& log) {
  log.output("+ " + shell_words(argv));
  const std::int64_t start = log.position();
  if (run_by_line(argv, {}, deadline, [&](std::string_view line) { log.output(line); }).ok()) return;
  throw_if_stopped(deadline);
  throw classify(Activity::engine_command, FailureReport{what + " failed"}, *log.read_from(start));
}

std::unique_lock<std::timed_mutex> wait_for(std::timed_mutex& mutex, std::string_view what, TaskLog& log) {
  std::unique_lock lock(mutex, std::chrono::seconds(3));
  if (!lock.owns_lock()) {
    log.progress("waiting for " + std::string(what));
    lock.lock();
  }
  return lock;
}

}  // namespace tebuild::agent
