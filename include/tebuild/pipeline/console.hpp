#pragma once

#include <map>
#include <mutex>
#include <string>
#include <string_view>

namespace tebuild::pipeline {

bool on_github_actions();
/// Does nothing outside GitHub Actions.
void add_to_step_summary(const std::string& markdown);

/// stderr, with one line at the bottom of a terminal that says what each row is doing.
class Console {
 public:
  Console();

  /// Whether there is such a line.
  bool is_live() const;
  /// Writes whole lines above it.
  void print(std::string_view text);
  /// An empty status removes the row's.
  void set_status(const std::string& title, std::string_view status);
  /// Keeps other threads' lines out from between several of the caller's.
  std::unique_lock<std::recursive_mutex> hold() { return std::unique_lock(mutex_); }

 private:
  bool is_terminal_;
  std::recursive_mutex mutex_;
  std::map<std::string, std::string> statuses_;
};

Console& console();

}  // namespace tebuild::pipeline
