#include <fmt/core.h>

#include "tebuild/base/log.hpp"
#include "tebuild/cli/build_options.hpp"
#include "tebuild/cli/commands.hpp"
#include "tebuild/pipeline/run.hpp"
#include "tebuild/sys/signals.hpp"

namespace tebuild::cli {
namespace {

ExitCode write_lock_file(const BuildArguments& request) {
  const matrix::ReleaseMatrix release = matrix::load_release(request.file, request.selection);
  const std::filesystem::path path = environment::lock_path(request.file);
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

}  // namespace tebuild::cli
