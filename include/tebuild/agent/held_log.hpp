#pragma once

#include <utility>
#include <vector>

#include "tebuild/agent/task_log.hpp"

namespace tebuild::agent {

/// The log of work that runs beside other work. It holds its lines back until the real log is free, so that
/// the cause of each one's failure is read from its own lines.
class HeldLog final : public TaskLog {
 public:
  /// Passes on what was held, and from now on each line at once. No other thread may use `log` meanwhile.
  void release(TaskLog& log);

  void begin(const std::string&) override {}
  void end() override {}
  void output(std::string_view line) override;
  void progress(std::string_view text) override { pass(&TaskLog::progress, text); }
  void warn(std::string_view text) override { pass(&TaskLog::warn, text); }
  void files_compiled(int, double) override {}
  std::int64_t position() override { return static_cast<std::int64_t>(output_.size()); }
  std::unique_ptr<std::istream> read_from(std::int64_t position) override;

 private:
  using Writer = void (TaskLog::*)(std::string_view);
  void pass(Writer writer, std::string_view text);

  std::string output_;
  std::mutex mutex_;  // for the next two
  TaskLog* log_ = nullptr;
  std::vector<std::pair<Writer, std::string>> held_;
};

}  // namespace tebuild::agent
