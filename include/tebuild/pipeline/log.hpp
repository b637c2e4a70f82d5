#pragma once

#include <chrono>
#include <fstream>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "tebuild/agent/task_log.hpp"
#include "tebuild/base/diagnostic.hpp"
#include "tebuild/base/text.hpp"
#include "tebuild/model/tuple.hpp"
#include "tebuild/sys/clock.hpp"

namespace tebuild::pipeline {

/// One target's log file, and its progress on the terminal or in GitHub's log groups.
/// The file is replaced only when the first step begins, so a target that is skipped keeps its own.
class BuildLog final : public agent::TaskLog {
 public:
  /// `alone` says that no other target writes to the terminal meanwhile. Outside a terminal, a step that
  /// goes on prints a line every `interval`.
  BuildLog(std::string title, fs::path file, bool alone,
           std::chrono::milliseconds interval = std::chrono::minutes(1));
  BuildLog(const BuildLog&) = delete;
  BuildLog& operator=(const BuildLog&) = delete;
  ~BuildLog() override;

  void begin(const std::string& step) override;
  void end() override { end_with("done"); }
  void end_with(std::string_view outcome);
  void output(std::string_view line) override;
  void progress(std::string_view text) override;
  void files_compiled(int count, double seconds) override;
  /// The recorded CPU time of this step's files, from which progress shows the time left.
  void expect(double seconds, int jobs);
  void warn(std::string_view text) override;
  /// Prints a line that stays on the terminal.
  void note(std::string_view text, std::string_view label = "");
  /// Warns of a finding about the wheel, which its manifest will keep.
  void report(const Diagnostic& finding);
  const Diagnostics& findings() const { return findings_; }
  std::int64_t position() override;
  std::unique_ptr<std::istream> read_from(std::int64_t position) override;

  const fs::path& file() const { return file_; }
  bool has_begun() const { return stream_.is_open(); }
  /// `<step>_seconds` for each step that has ended.
  const model::Variables& timings() const { return timings_; }

 private:
  void set_latest(std::string text);
  std::string time_left() const;
  void report_regularly(const std::stop_token& stop, const std::string& step);

  std::string title_;
  fs::path file_;
  bool alone_;
  std::chrono::milliseconds interval_;
  std::ofstream stream_;
  std::string step_;
  std::int64_t step_start_ = 0;
  sys::Stopwatch stopwatch_;
  model::Variables timings_;
  Diagnostics findings_;
  std::mutex mutex_;    // for the next five, which `reporter_` reads
  std::string latest_;  // progress, or the build system's own counter
  int compiled_ = 0;
  double compiled_seconds_ = 0;
  double expected_seconds_ = 0;
  int jobs_ = 1;
  std::jthread reporter_;
};

/// For work that belongs to no one target.
inline BuildLog setup_log(const fs::path& cache, std::string title = "set-up") {
  return {std::move(title), cache / "setup.log", true};
}

}  // namespace tebuild::pipeline
