#include "tebuild/base/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

namespace tebuild::log {
namespace {

std::atomic<Level> threshold = Level::info;

spdlog::logger& stderr_logger() {
  static spdlog::logger logger = [] {
    spdlog::logger made("tebuild", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%v");
    return made;
  }();
  return logger;
}

std::string label(Level level) {
  if (level < Level::warning) return {};
  const char* no_color = std::getenv("NO_COLOR");
  const bool is_error = level == Level::error;
  const char* word = is_error ? "error" : "warning";
  if (isatty(STDERR_FILENO) == 0 || (no_color != nullptr && *no_color != '\0'))
    return fmt::format("{}: ", word);
  return fmt::format("\033[1;{}m{}:\033[0m ", is_error ? 31 : 33, word);
}

}  // namespace

void set_level(Level lowest_shown) { threshold = lowest_shown; }

bool shows(Level level) { return level >= threshold; }

void write(Level level, std::string_view message) {
  if (shows(level)) stderr_logger().info("{}{}", label(level), message);
}

}  // namespace tebuild::log
