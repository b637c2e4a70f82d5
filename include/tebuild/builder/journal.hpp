#pragma once

#include <chrono>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "tebuild/builder/failure.hpp"
#include "tebuild/model/target.hpp"

namespace tebuild::builder {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// One target's log file, and its progress on the terminal or in GitHub's log groups.
/// The file is replaced only when the first step begins, so a target that is skipped keeps its own.
class Journal {
 public:
  /// `alone` says that no other target writes to the terminal meanwhile.
  Journal(std::string title, std::filesystem::path file, bool alone);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  /// Ends the step before it.
  void begin(const std::string& step);
  void end(std::string_view outcome = {});
  /// A line of some program's output, with its newline if it had one.
  void output(std::string_view line);
  void progress(std::string_view text);
  void warn(std::string_view text);

  /// What the current step's output says went wrong.
  LogReading diagnose();
  const std::filesystem::path& file() const { return file_; }
  bool has_begun() const { return log_.is_open(); }
  /// `<step>_seconds` for each step that has ended.
  const model::Variables& timings() const { return timings_; }

 private:
  std::ifstream step_output();

  std::string title_;
  std::filesystem::path file_;
  bool alone_;
  std::ofstream log_;
  std::string step_;
  std::streamoff step_start_ = 0;
  Stopwatch stopwatch_;
  model::Variables timings_;
};

bool on_github_actions();
/// Writes whole lines to stderr, around the terminal's line of progress.
void print_above_progress(std::string_view text);

}  // namespace tebuild::builder
