#include "tebuild/agent/event_reader.hpp"
#include "tebuild/agent/logged_process.hpp"
#include "tebuild/agent/runner.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/signals.hpp"

namespace tebuild::agent {
namespace {

class LocalRunner : public Runner {
 public:
  LocalRunner(fs::path scratch, sys::Deadline deadline) : scratch_(std::move(scratch)), deadline_(deadline) {}

  void pause(double seconds) override { sys::pause_for(seconds); }
  int attach(const Task&) override { throw std::logic_error("a shell needs a container"); }

 private:
  /// Returns the task's folder. Its files are on this machine already, so they become links.
  fs::path unpack(Task task, TaskLog& log) const {
    const auto files = std::exchange(task.sandbox.files, {});
    fs::path folder = task.sandbox.top / fs::path(task_folder).relative_path();
    fs::remove_all(folder);
    fs::create_directories(folder);
    const sys::TemporaryFolder packed(scratch_);
    run_logged({"tar", "-x", "--no-same-owner", "--warning=no-timestamp", "-f",
                pack(task, packed.path()).string(), "-C", task.sandbox.top.string()},
               "unpacking the test's files", deadline_, log);
    for (const auto& [name, file] : files) {
      fs::create_directories((folder / name).parent_path());
      fs::create_symlink(fs::absolute(file), folder / name);
    }
    return folder;
  }

  Json send(const Task& task, TaskLog& log) override {
    throw_if_stopped(deadline_);
    const fs::path folder = unpack(task, log);
    const Strings argv = {"sh",
                          "-c",
                          R"(cd "$1" && TEBUILD_AGENT_TOP=$2 exec "$0" -BEs -m agent 2>&1)",
                          task.sandbox.python,
                          folder.string(),
                          fs::canonical(task.sandbox.top).string()};
    const std::int64_t start = log.position();
    EventReader events(log);
    const sys::ProcessResult ended =
        run_by_line(argv, {}, deadline_, [&](std::string_view line) { events.take(line); });
    events.finish();
    if (ended.ok() && !events.result.is_null()) return events.result;
    throw_if_stopped(deadline_);
    throw classify(task.activity,
                   events.failure.value_or(
                       FailureReport{.message = "the test's own code failed", .status = ended.status}),
                   *log.read_from(start));
  }

  fs::path scratch_;
  sys::Deadline deadline_;
};

}  // namespace

std::unique_ptr<Runner> local_runner(fs::path scratch, sys::Deadline deadline) {
  return std::make_unique<LocalRunner>(std::move(scratch), deadline);
}

}  // namespace tebuild::agent
