#include "tebuild/agent/held_log.hpp"

#include <sstream>

namespace tebuild::agent {

void HeldLog::release(TaskLog& log) {
  const std::lock_guard lock(mutex_);
  for (const auto& [writer, text] : std::exchange(held_, {})) (log.*writer)(text);
  log_ = &log;
}

void HeldLog::output(std::string_view line) {
  output_ += line;
  pass(&TaskLog::output, line);
}

std::unique_ptr<std::istream> HeldLog::read_from(std::int64_t position) {
  return std::make_unique<std::istringstream>(output_.substr(static_cast<std::size_t>(position)));
}

void HeldLog::pass(Writer writer, std::string_view text) {
  const std::lock_guard lock(mutex_);
  if (log_ == nullptr) {
    held_.emplace_back(writer, text);
  } else {
    (log_->*writer)(text);
  }
}

}  // namespace tebuild::agent
