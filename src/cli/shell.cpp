#include "tebuild/base/log.hpp"
#include "tebuild/cli/backfill.hpp"
#include "tebuild/cli/commands.hpp"
#include "tebuild/cli/options.hpp"
#include "tebuild/environment/failed_containers.hpp"
#include "tebuild/pipeline/build_task.hpp"
#include "tebuild/pipeline/report.hpp"
#include "tebuild/pipeline/run.hpp"
#include "tebuild/sys/signals.hpp"

namespace tebuild::cli {
namespace {

struct ShellArguments : BuildArguments {
  std::string command;
  std::string failed;
};

/// The wheels that the last target needs: from OUT, or else built now.
std::vector<pipeline::Outcome> provide_needs(std::vector<pipeline::PlannedTarget> targets,
                                             pipeline::BuildContext& run) {
  targets.pop_back();
  std::vector<pipeline::Outcome> needs =
      pipeline::build_all(targets, run, [](const pipeline::Outcome& outcome) {
        pipeline::report_failure(outcome, {"tebuild", "shell", "--id", outcome.target.id});
      });
  if (const ExitCode code = pipeline::exit_code_of(needs); code != ExitCode::ok)
    throw Error(code, "a wheel that this row needs is missing");
  return needs;
}

int attach_shell(const std::string& script, const pipeline::Artifact& ready,
                 const pipeline::StepContext& context) {
  const pipeline::BuildTask task = build_task(ready, parallelism_for(ready.plan, context), context);
  context.log.end();
  if (script.empty()) {
    log::info(
        "This is a copy of the source. `python -m build --no-isolation --skip-dependency-check --wheel` "
        "builds it.");
  }
  const agent::ShellRequest shell{task.request,
                                  script.empty() ? Strings{"bash"} : Strings{"bash", "-c", script}};
  return context.host.runner().attach({shell, task.sandbox});
}

ExitCode reopen_shell(const ShellArguments& request) {
  sys::catch_interrupts_and_closed_pipes();
  const environment::CacheFolder cache(request.options.engines);
  if (request.command.empty())
    log::info("This is the container as the failure left it. The up arrow recalls the command.");
  return environment::reopen_failed(request.failed, request.command, cache) == 0 ? ExitCode::ok
                                                                                 : ExitCode::failed;
}

ExitCode open_shell(const ShellArguments& request) {
  pipeline::BuildOptions options = request.options;
  const matrix::ReleaseMatrix release = load_to_build(request, options, /*downloads=*/true);
  if (release.targets.size() != 1) {
    Strings ids;
    for (const model::Target& target : release.targets) ids.push_back(target.id);
    throw Error(ExitCode::usage, "a shell is for one row, and these are selected: " + join(ids, ", "),
                "pass one of them to --id");
  }
  sys::catch_interrupts_and_closed_pipes();
  pipeline::BuildContext run(options, environment::read_lock(environment::lock_path(request.file)));
  const std::vector<pipeline::PlannedTarget> targets = pipeline::plan_run(release, options, run.hosts);
  if (!targets.back().prebuilt.empty())
    throw Error(ExitCode::usage, targets.back().target.id + " is prebuilt, so it has no container to open");
  int status = 0;
  pipeline::with_image(targets.back(), provide_needs(targets, run), run,
                       [&](const pipeline::Artifact& ready, const pipeline::StepContext& context) {
                         status = attach_shell(request.command, ready, context);
                       });
  return status == 0 ? ExitCode::ok : ExitCode::failed;
}

}  // namespace

void add_shell(Command& root) {
  const auto request = std::make_shared<ShellArguments>();
  Command command = root.subcommand("shell", "Open a row's container as its build has it",
                                    "tebuild shell --id core-cu13-x86_64");
  add_image_options(command, *request);
  add_old_release_options(command, *request);
  add_container_options(command, request->options);
  command.option("-c,--command SCRIPT", request->command,
                 "Have bash run this instead of reading the terminal");
  command.option("--failed KEY", request->failed,
                 "Instead open what a failed build or test left; its report gives the key");
  command.on_run(
      [request] { return request->failed.empty() ? open_shell(*request) : reopen_shell(*request); });
}

}  // namespace tebuild::cli
