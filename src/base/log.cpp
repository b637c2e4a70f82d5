#include "tebuild/base/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>

#include <cstdlib>
#include <memory>

#include "tebuild/base/secrets.hpp"

namespace tebuild::log {
namespace {

spdlog::logger stderr_logger(const char* pattern) {
  const char* no_color = std::getenv("NO_COLOR");
  const bool plain = no_color != nullptr && *no_color != '\0';
  spdlog::logger logger("tebuild", std::make_shared<spdlog::sinks::stderr_color_sink_mt>(
                                       plain ? spdlog::color_mode::never : spdlog::color_mode::automatic));
  logger.set_pattern(pattern);
  return logger;
}

/// Only warnings and errors start with their level's name, and spdlog has one pattern for a logger.
spdlog::logger& logger_for(Level level) {
  static spdlog::logger progress = stderr_logger("%v");
  static spdlog::logger problems = stderr_logger("%^%l:%$ %v");
  return level < Level::warn ? progress : problems;
}

}  // namespace

void set_level(Level lowest_shown) {
  for (const Level level : {Level::info, Level::warn}) logger_for(level).set_level(lowest_shown);
}

bool shows(Level level) { return logger_for(level).should_log(level); }

void write(Level level, std::string_view message) {
  if (!shows(level)) return;
  const std::string shown = redact(message);
  logger_for(level).log(level, spdlog::string_view_t(shown.data(), shown.size()));
}

}  // namespace tebuild::log
