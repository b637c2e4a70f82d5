#pragma once

#include <cstdint>
#include <istream>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

namespace tebuild::agent {

struct LastContainer;

/// Where the output and the progress of tasks go.
class TaskLog {
 public:
  virtual ~TaskLog() = default;

  /// Starts a step, and ends the one before it.
  virtual void begin(const std::string& step) = 0;
  virtual void end() = 0;
  /// A line of some program's output, with its newline if it had one.
  virtual void output(std::string_view line) = 0;
  /// What is going on, or what is waited for. The user sees it.
  virtual void progress(std::string_view text) = 0;
  virtual void warn(std::string_view text) = 0;
  /// `seconds` is their CPU time; a cache hit counts with that of the compile that made it.
  virtual void files_compiled(int count, double seconds) = 0;

  /// How much has been written, for a later `read_from`.
  virtual std::int64_t position() = 0;
  virtual std::unique_ptr<std::istream> read_from(std::int64_t position) = 0;

  /// If this is set, the container of a build or a test stays until the next one starts or the log ends.
  bool holds_last_container = false;
  std::shared_ptr<LastContainer> last_container;
};

/// Locks `mutex`. If that takes more than a few seconds, says "waiting for WHAT".
std::unique_lock<std::timed_mutex> wait_for(std::timed_mutex& mutex, std::string_view what, TaskLog& log);

}  // namespace tebuild::agent
