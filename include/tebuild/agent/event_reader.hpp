#pragma once

#include <optional>
#include <utility>

#include "tebuild/agent/task_log.hpp"
#include "tebuild/agent/tasks/common.hpp"

namespace tebuild::agent {

/// Separates the agent's events, which are marked lines of JSON, from the output of what it runs.
class EventReader {
 public:
  explicit EventReader(TaskLog& log) : log_(log) {}

  void take(std::string_view line) {
    constexpr std::string_view event_mark = "##tebuild ";
    const std::size_t mark = line.find(event_mark);
    const Json event = mark == std::string_view::npos
                           ? Json()
                           : Json::parse(line.substr(mark + event_mark.size()), nullptr, false);
    if (!event.is_object())
      return log_.output(unfinished_.empty() ? line : std::exchange(unfinished_, {}).append(line));
    unfinished_ += line.substr(0, mark);
    if (event.contains("compiled")) {
      cached = event.at("compiled").at("cached");
      return log_.files_compiled(compiled = event.at("compiled").at("done"),
                                 event.at("compiled").at("seconds"));
    }
    finish();
    if (event.contains("progress")) log_.progress(event.at("progress").get<std::string>());
    if (event.contains("warning")) log_.warn(event.at("warning").get<std::string>());
    if (event.contains("result")) result = event.at("result");
    if (event.contains("failure")) failure = event.at("failure").get<FailureReport>();
  }

  void finish() {
    if (!unfinished_.empty()) log_.output(std::exchange(unfinished_, {}));
  }

  Json result;
  std::optional<FailureReport> failure;
  int compiled = 0;
  int cached = 0;

 private:
  TaskLog& log_;
  std::string unfinished_;  // a line that an event broke into
};

}  // namespace tebuild::agent
