#include "tebuild/agent/runner.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <mutex>
#include <optional>
#include <utility>

#include "tebuild/agent/event_reader.hpp"
#include "tebuild/agent/last_container.hpp"
#include "tebuild/agent/logged_process.hpp"
#include "tebuild/base/embedded.hpp"
#include "tebuild/base/secrets.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/signals.hpp"
#include "tebuild/sys/tar_writer.hpp"

namespace tebuild::agent {
namespace {

// Constant scripts: the agent's Python is their one argument.
constexpr const char* unpack_script = "tar -x --warning=no-timestamp -C /";
std::string agent_script() { return fmt::format("cd {} && exec \"$0\" -BEs -m agent", task_folder); }

/// Names the container, and returns the engine's arguments that make it and run `script` in it.
Strings first_run(const container::Engine& engine, const Sandbox& sandbox, const char* mode,
                  const std::string& script, OwnedContainer& made) {
  made.name = container::new_container_name();
  made.remove = [engine, name = made.name] { engine.remove_container(name); };
  Strings args = run_arguments(engine, sandbox.container, made.name);
  args.insert(args.end(), {"--entrypoint=sh", mode, sandbox.container.image, "-c", script, sandbox.python});
  return args;
}

class ContainerRunner : public Runner {
 public:
  ContainerRunner(container::Engine engine, fs::path scratch, sys::Deadline deadline)
      : engine_(std::move(engine)), scratch_(std::move(scratch)), deadline_(deadline) {}

  void pause(double seconds) override { sys::pause_for(seconds); }

  int attach(const Task& task) override {
    OwnedContainer service;
    start_service(task.sandbox, service);
    OwnedContainer started;
    if (task.sandbox.kept) restart(*task.sandbox.kept, started);
    Strings exec = start_idle(task, started);
    if (isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0) exec.insert(exec.begin() + 1, "--tty");
    return sys::run({.argv = engine_.command(exec), .use_terminal = true}).status;
  }

 private:
  /// The container's script then waits for a task on its input, and none comes.
  void restart(const OwnedContainer& kept, OwnedContainer& started) const {
    started.name = kept.name;
    started.remove = [engine = engine_, name = kept.name] { engine.try_call({"kill", name}); };
    engine_.call({"start", kept.name});
  }

  std::shared_ptr<sys::TemporaryFolder> links_to_mounted_files(const container::Container& container) const {
    auto folder = std::make_shared<sys::TemporaryFolder>(scratch_);
    for (const container::Mount& mount : container.mounts) {
      if (mount.type != container::Mount::Type::bind || !fs::is_regular_file(mount.source)) continue;
      const fs::path link = folder->path() / fs::path(mount.source).relative_path();
      fs::create_directories(link.parent_path());
      sys::link_or_copy(mount.source, link);
    }
    return folder;
  }

  /// Returns the container that the task is to run in, which the log may hold on to.
  std::shared_ptr<OwnedContainer> container_for(const Task& task, TaskLog& log) const {
    std::shared_ptr<OwnedContainer> chosen =
        task.sandbox.kept ? task.sandbox.kept : std::make_shared<OwnedContainer>();
    if (log.holds_last_container && (task.activity == Activity::build || task.activity == Activity::test)) {
      const std::string request = json_text(task.request);
      log.last_container = std::make_shared<LastContainer>(
          LastContainer{engine_, task.sandbox, task.activity, links_to_mounted_files(task.sandbox.container),
                        redact(request) != request});
      log.last_container->sandbox.kept = chosen;
    }
    return chosen;
  }

  /// Returns the engine's arguments that run the task in the container, which is made if it has no name.
  Strings start_idle(const Task& task, OwnedContainer& started) const {
    const sys::TemporaryFolder folder(scratch_);
    const fs::path archive = pack(task, folder.path());
    if (started.name.empty())
      engine_.call(first_run(engine_, task.sandbox, "--detach", "exec sleep infinity", started));
    const sys::ProcessResult copied =
        sys::run({.argv = engine_.command({"exec", "--interactive", started.name, "sh", "-c", unpack_script}),
                  .input_file = archive});
    if (!copied.ok())
      throw Failure(Cause::engine, "cannot copy files into the container: " + std::string(trim(copied.err)));
    return {"exec", "--interactive", started.name, "sh", "-c", agent_script(), task.sandbox.python};
  }

  void start_service(const Sandbox& sandbox, OwnedContainer& started) const {
    if (!sandbox.service) return;
    const sys::ProcessResult answer =
        sys::run({.argv = engine_.command(start_idle(*sandbox.service, started))});
    if (!answer.ok())
      throw Failure(Cause::engine,
                    fmt::format("{} failed: {}", sandbox.service->name, trim(answer.out + answer.err)));
  }

  void remove_orphans_once(TaskLog& log) {
    const std::lock_guard lock(mutex_);
    if (std::exchange(removed_orphans_, true)) return;
    if (const int removed = engine_.remove_orphans(); removed > 0)
      log.progress(fmt::format("removed {} container(s) that a killed run left behind", removed));
  }

  ContainerExit examine(const std::string& container, int status) const {
    if (!engine_.answers()) return {.status = status, .engine_answers = false};
    const auto killed =
        engine_.try_call({"container", "inspect", "--format={{.State.OOMKilled}}", container});
    return {
        .status = status, .exists = killed.has_value(), .out_of_memory = killed && trim(*killed) == "true"};
  }

  Json send(const Task& task, TaskLog& log) override {
    throw_if_stopped(deadline_);
    remove_orphans_once(log);
    const Sandbox& sandbox = task.sandbox;
    const sys::TemporaryFolder folder(scratch_);
    const fs::path archive = pack(task, folder.path());
    OwnedContainer service;
    start_service(sandbox, service);
    const std::shared_ptr<OwnedContainer> owned = container_for(task, log);
    OwnedContainer& started = *owned;
    // A container that is started again runs the same script, which takes the new task from its input.
    const std::string script = fmt::format("exec 2>&1; {} && {}", unpack_script, agent_script());
    const Strings args = started.name.empty() ? first_run(engine_, sandbox, "--interactive", script, started)
                                              : Strings{"start", "--attach", "--interactive", started.name};
    log.output("+ " + shell_words(engine_.command(args)));
    const std::int64_t start = log.position();

    EventReader events(log);
    const sys::ProcessResult ended = run_by_line(engine_.command(args), archive, deadline_,
                                                 [&](std::string_view line) { events.take(line); });
    events.finish();
    if (!ended.ok() || events.result.is_null()) {
      throw_if_stopped(deadline_, task.activity == Activity::build
                                      ? fmt::format("; {} file(s) are compiled, and {} of them cached",
                                                    events.compiled, events.cached)
                                      : "");
      if (log.last_container && log.last_container->sandbox.kept == owned)
        log.last_container->has_failed = events.failure.has_value();
      if (events.failure) throw classify(task.activity, *events.failure, *log.read_from(start));
      throw classify(task.activity, examine(started.name, ended.status), *log.read_from(start));
    }
    if (!sandbox.output.empty()) {
      run_logged(engine_.command({"cp", started.name + ":/opt/tebuild/output", sandbox.output.string()}),
                 "copying the result out of the container", deadline_, log);
    }
    return events.result;
  }

  container::Engine engine_;
  fs::path scratch_;
  sys::Deadline deadline_;
  std::mutex mutex_;
  bool removed_orphans_ = false;
};

}  // namespace

std::unique_ptr<Runner> container_runner(container::Engine engine, fs::path scratch, sys::Deadline deadline) {
  return std::make_unique<ContainerRunner>(std::move(engine), std::move(scratch), deadline);
}

fs::path pack(const Task& task, const fs::path& scratch) {
  const fs::path folder = fs::path(task_folder).relative_path();
  fs::path archive = scratch / "task.tar";
  sys::TarWriter tar(archive);
  tar.add_folder(folder);
  tar.add_text(folder / "task.json", json_text({{"task", task.name}, {"request", task.request}}));
  for (const EmbeddedFile& file : embedded_files()) {
    if (file.path.starts_with("docker/agent/"))
      tar.add_text(folder / without_prefix(file.path, {"docker/"}), file.text);
  }
  for (const auto& [name, file] : task.sandbox.files) tar.add_copy(folder / name, file);
  if (!task.sandbox.source.empty()) tar.add_members_of(task.sandbox.source);
  tar.finish();
  return archive;
}

}  // namespace tebuild::agent
