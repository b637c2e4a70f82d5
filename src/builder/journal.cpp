#include "tebuild/builder/journal.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <mutex>

#include "tebuild/base/log.hpp"
#include "tebuild/base/sha256.hpp"
#include "tebuild/builder/host_settings.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/owner.hpp"

namespace tebuild::builder {
namespace {

/// stderr, with one line at the bottom of a terminal that says what each row is doing.
class Console {
 public:
  std::recursive_mutex mutex;

  bool is_live() const { return live_ && log::shows(log::Level::info); }

  void print(std::string_view text) {
    const std::lock_guard lock(mutex);
    std::string line;
    for (const auto& [title, status] : statuses_) line += (line.empty() ? "" : "  |  ") + status;
    winsize size{};
    const std::size_t width =
        ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
    const std::string all = is_live()
                                ? fmt::format("\r\033[K{}{}", text, printable(line).substr(0, width - 1))
                                : std::string(text);
    std::fwrite(all.data(), 1, all.size(), stderr);
  }

  void set_status(const std::string& title, std::string_view status) {
    if (!is_live()) return;
    const std::lock_guard lock(mutex);
    if (status.empty()) {
      statuses_.erase(title);
    } else {
      statuses_[title] = status;
    }
    print("");
  }

 private:
  bool live_ = isatty(STDERR_FILENO) != 0 && sys::environment("TERM") != "dumb";
  std::map<std::string, std::string> statuses_;
};

Console& console() {
  static Console instance;
  return instance;
}

/// Between these, nothing that a compiler prints can act as a workflow command.
std::string open_group(const std::string& heading) {
  return fmt::format("::group::{}\n::stop-commands::{}\n", printable(heading),
                     sha256_hex(sys::owner_token()));
}
std::string close_group() { return fmt::format("::{}::\n::endgroup::\n", sha256_hex(sys::owner_token())); }

/// "[3/34]" from ninja, or "[ 40%]" from make.
std::string_view counter_in(std::string_view line) {
  const std::string_view head = line.substr(0, line.find(']') + 1);
  const bool counts = head.size() > 3 && head.front() == '[' &&
                      head.find_first_not_of("[]0123456789/% ") == std::string_view::npos;
  return counts ? head : std::string_view();
}

}  // namespace

bool on_github_actions() { return sys::environment("GITHUB_ACTIONS") == "true"; }

void print_above_progress(std::string_view text) { console().print(text); }

Journal::Journal(std::string title, std::filesystem::path file, bool alone)
    : title_(std::move(title)), file_(std::move(file)), alone_(alone) {}

Journal::~Journal() {
  try {
    end(std::uncaught_exceptions() > 0 ? "failed" : "");
  } catch (const std::exception&) {
    return;
  }
}

void Journal::begin(const std::string& step) {
  if (step == step_) return;
  end();
  if (!log_.is_open()) {
    std::filesystem::create_directories(file_.parent_path());
    log_.open(file_, std::ios::binary);
  }
  log_ << "==> " << step << std::endl;
  if (!log_) sys::throw_file_error("write", file_);
  step_ = step;
  step_start_ = log_.tellp();
  stopwatch_ = {};
  if (on_github_actions() && alone_) {
    console().print(open_group(title_ + ": " + step));
  } else if (!console().is_live() && log::shows(log::Level::info)) {
    console().print(fmt::format("{}: {} ...\n", title_, step));
  }
  console().set_status(title_, title_ + ": " + step);
}

void Journal::end(std::string_view outcome) {
  if (step_.empty()) return;
  const std::string step = std::exchange(step_, {});
  const double seconds = stopwatch_.seconds();
  std::string& total = timings_[replace_all(step, " ", "_") + "_seconds"];
  total = fmt::format("{:.2f}", seconds + std::strtod(total.c_str(), nullptr));
  const std::lock_guard lock(console().mutex);
  console().set_status(title_, "");
  if (on_github_actions()) {
    if (!alone_) {
      console().print(open_group(title_ + ": " + step));
      std::ifstream lines = step_output();
      for (std::string line; std::getline(lines, line);) console().print(line + "\n");
    }
    console().print(close_group());
  }
  if (log::shows(log::Level::info)) {
    console().print(fmt::format("{}: {} {} in {}\n", title_, step, outcome.empty() ? "done" : outcome,
                                human_duration(seconds)));
  }
}

void Journal::output(std::string_view line) {
  const std::string text = redact(line) + (line.ends_with('\n') ? "" : "\n");
  log_ << text << std::flush;
  if (!log_) sys::throw_file_error("write", file_);
  if (on_github_actions() ? alone_ : log::shows(log::Level::debug)) console().print(text);
  if (const std::string_view counter = counter_in(line); !counter.empty()) {
    console().set_status(title_, fmt::format("{}: {} {}", title_, step_, counter));
  }
}

void Journal::progress(std::string_view text) {
  output(fmt::format("--> {}", text));
  if (!console().is_live() && !on_github_actions() && log::shows(log::Level::info) &&
      !log::shows(log::Level::debug)) {
    console().print(fmt::format("{}:   {}\n", title_, redact(text)));
  }
  console().set_status(title_, fmt::format("{}: {}", title_, redact(text)));
}

void Journal::warn(std::string_view text) {
  if (log_.is_open()) log_ << "warning: " << redact(text) << std::endl;
  const std::lock_guard lock(console().mutex);
  console().set_status(title_, "");
  console().print(fmt::format("warning: {}: {}\n", title_, redact(text)));
}

std::ifstream Journal::step_output() {
  std::ifstream stream(file_, std::ios::binary);
  stream.seekg(step_start_);
  return stream;
}

LogReading Journal::diagnose() {
  std::ifstream stream = step_output();
  return read_failed_log(stream);
}

}  // namespace tebuild::builder
