#include "tebuild/pipeline/failure_shell.hpp"

#include <mutex>
#include <utility>

#include "tebuild/environment/failed_containers.hpp"
#include "tebuild/pipeline/console.hpp"

namespace tebuild::pipeline {
namespace {

/// A fault of the machine is not in the container, and a full disk needs its room back.
bool shows_error(const agent::LastContainer& last, const std::exception& error) {
  const bool is_test = last.activity == agent::Activity::test;
  const auto* failure = dynamic_cast<const agent::Failure*>(&error);
  if (failure == nullptr) return !is_test && dynamic_cast<const FindingsError*>(&error) != nullptr;
  const agent::Cause cause = failure->cause();
  if (failure->code() != ExitCode::failed || cause == agent::Cause::timeout ||
      cause == agent::Cause::packages)
    return false;
  return last.has_failed || cause == (is_test ? agent::Cause::test : agent::Cause::check);
}

}  // namespace

void prepare_for_failure(BuildLog& log, const BuildContext& run) {
  environment::remove_failed(run.hosts.cache().path(), log.file());
  log.holds_last_container = run.options.keep_failed > 0;
}

Strings shell_after(const std::exception& error, BuildLog& log, const BuildContext& run) {
  static std::mutex mutex;
  static int kept = 0;  // a command never removes a container that it has just named
  const std::shared_ptr<agent::LastContainer> last = std::exchange(log.last_container, {});
  const std::lock_guard guard(mutex);
  if (!last || !shows_error(*last, error) || kept >= run.options.keep_failed) return {};
  const fs::path& cache = run.hosts.cache().path();
  try {
    Strings command = {"tebuild", "shell", "--failed",
                       environment::keep_failed(*last, log.file(), cache, {run.options.keep_failed, kept})};
    if (!run.options.engines.cache.empty()) command.insert(command.end(), {"--cache", cache.string()});
    ++kept;
    return command;
  } catch (const std::runtime_error& reason) {  // the build's own failure matters more
    console().print("note: its container is not kept for a shell: " + printable(reason.what()) + "\n");
    return {};
  }
}

}  // namespace tebuild::pipeline
