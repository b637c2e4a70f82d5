#include "tebuild/pipeline/console.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>

#include "tebuild/base/log.hpp"
#include "tebuild/base/text.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::pipeline {
namespace {

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

bool on_github_actions() {
  static const bool is_set = sys::environment("GITHUB_ACTIONS") == "true";
  return is_set;
}

void add_to_step_summary(const std::string& markdown) {
  if (const std::string summary = sys::environment("GITHUB_STEP_SUMMARY"); !summary.empty())
    sys::append_to_file(summary, markdown);
}

Console::Console() : is_terminal_(isatty(STDERR_FILENO) != 0 && sys::environment("TERM") != "dumb") {}

bool Console::is_live() const { return is_terminal_ && log::shows(log::Level::info); }

void Console::print(std::string_view text) {
  const auto held = hold();
  std::string line;
  for (const auto& [title, status] : statuses_) line += (line.empty() ? "" : "  |  ") + status;
  const std::string all =
      is_live() ? fmt::format("\r\033[K{}{}", text, printable(line).substr(0, terminal_width() - 1))
                : std::string(text);
  std::fwrite(all.data(), 1, all.size(), stderr);
}

void Console::set_status(const std::string& title, std::string_view status) {
  if (!is_live()) return;
  const auto held = hold();
  if (status.empty()) {
    statuses_.erase(title);
  } else {
    statuses_[title] = fmt::format("{}: {}", title, status);
  }
  print("");
}

Console& console() {
  static Console instance;
  return instance;
}

}  // namespace tebuild::pipeline
