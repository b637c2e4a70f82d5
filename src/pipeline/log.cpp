#include "tebuild/pipeline/log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <utility>

#include "tebuild/base/log.hpp"
#include "tebuild/base/secrets.hpp"
#include "tebuild/base/sha256.hpp"
#include "tebuild/base/text.hpp"
#include "tebuild/pipeline/console.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/owner.hpp"

namespace tebuild::pipeline {
namespace {

/// Between these, nothing that a compiler prints can act as a workflow command.
std::string open_group(const std::string& heading) {
  return fmt::format("::group::{}\n::stop-commands::{}\n", printable(heading),
                     sha256_hex(sys::owner_token()));
}
std::string close_group() { return fmt::format("::{}::\n::endgroup::\n", sha256_hex(sys::owner_token())); }

/// "[3/34]" from ninja, or "[ 40%]" from make.
std::string_view counter_in(std::string_view line) {
  if (!line.starts_with('[')) return {};
  const std::string_view head = line.substr(0, line.substr(0, 20).find(']') + 1);
  return head.size() > 3 && head.find_first_not_of("[]0123456789/% ") == std::string_view::npos ? head : "";
}

bool prints_progress_lines() { return !console().is_live() && log::shows(log::Level::info); }

}  // namespace

BuildLog::BuildLog(std::string title, fs::path file, bool alone, std::chrono::milliseconds interval)
    : title_(std::move(title)), file_(std::move(file)), alone_(alone), interval_(interval) {}

BuildLog::~BuildLog() {
  try {
    end_with(std::uncaught_exceptions() > 0 ? "failed" : "done");
  } catch (const std::exception&) {
    return;
  }
}

void BuildLog::begin(const std::string& step) {
  if (step == step_) return;
  end();
  if (!stream_.is_open()) {
    fs::create_directories(file_.parent_path());
    stream_.open(file_, std::ios::binary);
  }
  stream_ << "==> " << step << std::endl;
  if (!stream_) sys::throw_file_error("write", file_);
  step_ = step;
  step_start_ = position();
  stopwatch_ = {};
  latest_.clear();
  compiled_ = 0;
  compiled_seconds_ = expected_seconds_ = 0;
  if (on_github_actions() && alone_) {
    console().print(open_group(title_ + ": " + step));
  } else if (prints_progress_lines()) {
    console().print(fmt::format("{}: {} ...\n", title_, step));
  }
  console().set_status(title_, step);
  if (prints_progress_lines())
    reporter_ = std::jthread([this, step](const std::stop_token& stop) { report_regularly(stop, step); });
}

void BuildLog::report_regularly(const std::stop_token& stop, const std::string& step) {
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex_);
  while (!stopped.wait_for(lock, stop, interval_, [&] { return stop.stop_requested(); })) {
    console().print(fmt::format("{}: {}, {} so far{}{}{}\n", title_, step,
                                human_duration(stopwatch_.seconds()),
                                compiled_ > 0 ? fmt::format(", {} file(s) compiled", compiled_) : "",
                                time_left(), latest_.empty() ? "" : ": " + printable(latest_)));
  }
}

void BuildLog::end_with(std::string_view outcome) {
  if (step_.empty()) return;
  reporter_ = {};
  const std::string step = std::exchange(step_, {});
  const double seconds = stopwatch_.seconds();
  std::string& total = timings_[replace_all(step, " ", "_") + "_seconds"];
  total = fmt::format("{:.2f}", seconds + std::strtod(total.c_str(), nullptr));
  const auto held = console().hold();
  console().set_status(title_, "");
  if (on_github_actions()) {
    if (!alone_) {
      console().print(open_group(title_ + ": " + step));
      const std::unique_ptr<std::istream> lines = read_from(step_start_);
      for (std::string line; std::getline(*lines, line);) console().print(line + "\n");
    }
    console().print(close_group());
  }
  if (log::shows(log::Level::info))
    console().print(fmt::format("{}: {} {} in {}\n", title_, step, outcome, human_duration(seconds)));
}

void BuildLog::set_latest(std::string text) {
  const std::lock_guard lock(mutex_);
  latest_ = std::move(text);
}

void BuildLog::output(std::string_view line) {
  std::string text = redact(line);
  if (!line.ends_with('\n')) text += '\n';
  if (stream_.is_open() && !(stream_ << text << std::flush)) sys::throw_file_error("write", file_);
  if (on_github_actions() ? alone_ : log::shows(log::Level::debug)) console().print(text);
  if (const std::string_view counter = counter_in(line); !counter.empty()) {
    set_latest(std::string(counter));
    console().set_status(title_, fmt::format("{} {}{}", step_, counter, time_left()));
  }
}

void BuildLog::progress(std::string_view text) {
  const std::string shown = printable(redact(text));
  const bool output_is_shown = on_github_actions() ? alone_ : log::shows(log::Level::debug);
  output("--> " + shown);
  if (prints_progress_lines() && !output_is_shown) console().print(fmt::format("{}:   {}\n", title_, shown));
  set_latest(shown);
  console().set_status(title_, shown);
}

void BuildLog::files_compiled(int count, double seconds) {
  const std::lock_guard lock(mutex_);
  compiled_ = count;
  compiled_seconds_ = seconds;
}

void BuildLog::expect(double seconds, int jobs) {
  const std::lock_guard lock(mutex_);
  expected_seconds_ = seconds;
  jobs_ = jobs;
}

std::string BuildLog::time_left() const {
  const double seconds = (expected_seconds_ - compiled_seconds_) / jobs_;
  return seconds < 1 ? "" : fmt::format(", about {} left", human_duration(seconds));
}

void BuildLog::warn(std::string_view text) { note(text, "warning: "); }

void BuildLog::note(std::string_view text, std::string_view label) {
  if (stream_.is_open()) stream_ << label << redact(text) << std::endl;
  const auto held = console().hold();
  console().set_status(title_, "");
  console().print(fmt::format("{}{}: {}\n", label, title_, redact(text)));
}

void BuildLog::report(const Diagnostic& finding) {
  if (std::ranges::count(findings_, hide_passwords(finding.message), &Diagnostic::message) > 0) return;
  warn(
      fmt::format("{} [{}]{}", finding.message, finding.rule, finding.fix.empty() ? "" : "; " + finding.fix));
  findings_.push_back({Severity::warning, {}, finding.rule, hide_passwords(finding.message), finding.fix});
}

std::int64_t BuildLog::position() { return stream_.tellp(); }

std::unique_ptr<std::istream> BuildLog::read_from(std::int64_t position) {
  auto stream = std::make_unique<std::ifstream>(file_, std::ios::binary);
  stream->seekg(position);
  return stream;
}

}  // namespace tebuild::pipeline
