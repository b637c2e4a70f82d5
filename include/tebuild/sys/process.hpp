#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "tebuild/base/text.hpp"

namespace tebuild::sys {

struct Process {
  Strings argv;
  Strings variables;    // "NAME=VALUE", over our own. Unlike arguments, other users cannot see them
  fs::path input_file;  // the child's stdin, which is empty by default
  /// Receives stdout and stderr as they come, instead of `out` and `err`.
  std::function<void(std::string_view)> on_output;
  /// Is asked a few times a second whether to end the child. Without it, an interrupt ends the child.
  std::function<bool()> should_stop;
  bool use_terminal = false;  // the child shares our stdin, stdout and stderr
};

struct ProcessResult {
  int status = 0;        // the exit code, or 128 plus the signal
  bool stopped = false;  // whether `should_stop` or an interrupt ended the child
  std::string out;
  std::string err;

  bool ok() const { return status == 0 && !stopped; }
};

/// Runs a program to its end, with no shell. Throws if it cannot be started, or on an interrupt
/// when there is no `should_stop`.
ProcessResult run(const Process& process);

std::optional<fs::path> find_program(std::string_view name);

}  // namespace tebuild::sys
