#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "tebuild/agent/task_log.hpp"
#include "tebuild/sys/clock.hpp"
#include "tebuild/sys/process.hpp"

namespace tebuild::agent {

/// Throws on an interrupt, or if the deadline has passed. `detail` ends the message.
void throw_if_stopped(const sys::Deadline& deadline, std::string_view detail = {});

/// Runs a program until it ends, the deadline passes or an interrupt comes, and hands over its output a
/// line at a time. A line of several megabytes comes in pieces, so that memory stays bounded.
sys::ProcessResult run_by_line(const Strings& argv, const fs::path& input, const sys::Deadline& deadline,
                               const std::function<void(std::string_view)>& take);

/// Runs a command of the engine or the like, with its output in the log. Throws a Failure: "WHAT failed".
void run_logged(const Strings& argv, const std::string& what, const sys::Deadline& deadline, TaskLog& log);

}  // namespace tebuild::agent
