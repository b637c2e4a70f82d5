#include <fmt/core.h>

#include <set>

#include "tebuild/base/log.hpp"
#include "tebuild/cli/commands.hpp"
#include "tebuild/cli/options.hpp"
#include "tebuild/pipeline/planner.hpp"
#include "tebuild/pipeline/run.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/signals.hpp"
#include "tebuild/workflow/layout.hpp"

namespace tebuild::cli {
namespace {

ExitCode write_lock_file(const BuildArguments& request) {
  const matrix::ReleaseMatrix release = matrix::load_release(request.file, request.selection);
  const fs::path path = environment::lock_path(request.file);
  environment::LockFile lock = environment::read_lock(path);
  sys::catch_interrupts_and_closed_pipes();
  pipeline::BuildContext run(request.options, lock);
  for (const pipeline::PlannedTarget& planned : pipeline::plan_run(release, request.options, run.hosts)) {
    if (!planned.prebuilt.empty()) continue;
    for (const pipeline::PlannedTarget& row : pipeline::with_served(planned)) {
      pipeline::with_image(row, {}, run,
                           [&](const pipeline::Artifact& ready, const pipeline::StepContext& context) {
                             environment::pin(ready.plan.image_inputs, ready.plan.packages, ready.image,
                                              context.host, lock, context.log);
                           });
    }
  }
  environment::write_lock(path, lock);
  for (const auto& [arch, image] : lock.base_images) {
    if (!lock.has_local_base(arch)) continue;
    log::warning(
        "the base image for {} is from no registry, so only this engine can build with {}; for a "
        "workflow, lock on an engine that pulls its base",
        arch, path.string());
  }
  fmt::print("{}\n", path.string());
  return ExitCode::ok;
}

}  // namespace

void add_lock(Command& root) {
  const auto request = std::make_shared<BuildArguments>();
  Command command = root.subcommand("lock", "Pin the base image and every package of the rows",
                                    "tebuild lock --only cuda=13");
  add_image_options(command, *request);
  command.on_run([request] { return write_lock_file(*request); });
}

Diagnostics check_lock_for_runners(const fs::path& release_file, const matrix::Selection& selection) {
  const fs::path path = environment::lock_path(release_file);
  if (!fs::exists(path)) return {};
  const environment::LockFile lock = environment::read_lock(path);
  const matrix::ReleaseMatrix release = matrix::load_release(release_file, selection);
  std::vector<pipeline::PlannedTarget> targets;
  try {
    targets = pipeline::plan_dry_run(release, {.assumed_engine = workflow::arch_of_job}, lock);
  } catch (const Error& error) {
    if (error.code() == ExitCode::interrupted) throw;
    return {{Severity::unverified,
             {path},
             "unlocked-row",
             fmt::format("cannot tell which rows it covers: {}", error.what()),
             error.remedy()}};
  }
  Diagnostics findings;
  std::set<std::string> local_bases;
  for (const pipeline::PlannedTarget& planned : targets) {
    if (!planned.prebuilt.empty()) continue;
    const environment::ImageInputs& image = planned.plan.image_inputs;
    const std::string arch = name_of(image.container_arch());
    if (image.own_image().empty() && lock.has_local_base(arch) && local_bases.insert(arch).second) {
      // A runner of one's own may be the very engine that made it.
      const bool is_hosted = sys::environment("RUNNER_ENVIRONMENT") == "github-hosted" &&
                             planned.target.runner.starts_with("ubuntu-");
      findings.push_back(
          {is_hosted ? Severity::error : Severity::warning,
           {path},
           "local-base",
           fmt::format("it pins the base image for {} by an id that only the engine that bootstrapped "
                       "it has, so no other runner can build with it",
                       arch),
           "remove it, and run `tebuild lock` on an engine that pulls its base image from a registry"});
    }
    if (const std::string unpinned = pipeline::first_unpinned(planned); !unpinned.empty()) {
      findings.push_back(
          {Severity::warning,
           {path},
           "unlocked-row",
           fmt::format("it does not pin {} of {}, which will get the newest", unpinned, planned.target.id),
           image.own_image().empty()
               ? fmt::format("run `tebuild lock` on an {} machine, as that row's runner is",
                             image.engine_arch)
               : "name its `image` by its digest, as NAME@sha256:…"});
    }
  }
  return findings;
}

}  // namespace tebuild::cli
