#include <fmt/core.h>

#include "tebuild/base/embedded.hpp"
#include "tebuild/cli/commands.hpp"
#include "tebuild/cli/options.hpp"
#include "tebuild/environment/storage.hpp"
#include "tebuild/pipeline/report.hpp"
#include "tebuild/pipeline/run.hpp"
#include "tebuild/sys/signals.hpp"

namespace tebuild::cli {
namespace {

struct ImageRequest : BuildArguments {
  std::optional<model::Arch> arch;
  bool json = false;
  bool all = false;
  bool dockerfile = false;
};

ExitCode build_images(const ImageRequest& request) {
  const matrix::ReleaseMatrix release = matrix::load_release(request.file, request.selection);
  sys::catch_interrupts_and_closed_pipes();
  pipeline::BuildContext run(request.options, environment::read_lock(environment::lock_path(request.file)));
  for (const pipeline::PlannedTarget& planned : pipeline::plan_run(release, request.options, run.hosts)) {
    if (!planned.prebuilt.empty()) continue;
    for (const pipeline::PlannedTarget& row : pipeline::with_served(planned)) {
      pipeline::with_image(row, {}, run,
                           [&](const pipeline::Artifact& ready, const pipeline::StepContext& context) {
                             context.log.end();
                             fmt::print("{} {}\n", row.target.id, ready.image.name);
                           });
    }
  }
  return ExitCode::ok;
}

ExitCode print_images(const ImageRequest& request) {
  if (request.dockerfile) {
    fmt::print("{}", embedded_file("docker/Dockerfile"));
    return ExitCode::ok;
  }
  const matrix::ReleaseMatrix release = matrix::load_release(request.file, request.selection);
  const environment::LockFile lock = environment::read_lock(environment::lock_path(request.file));
  for (const pipeline::PlannedTarget& planned : pipeline::plan_dry_run(release, request.options, lock)) {
    if (!planned.prebuilt.empty()) continue;
    for (const pipeline::PlannedTarget& row : pipeline::with_served(planned))
      fmt::print("{}\n{}", row.target.id, pipeline::image_text(row.plan));
  }
  return ExitCode::ok;
}

/// For the subcommands that concern an engine and no release file.
void add_engine_command(Command& command, const std::shared_ptr<ImageRequest>& request,
                        const std::function<std::string(environment::BuildHost&, pipeline::BuildLog&)>& act) {
  add_engine_options(command, request->options.engines);
  command.option("--arch", request->arch,
                 "The arch, and with --remote the engine (default: the engine's own)");
  command.on_run([request, act] {
    sys::catch_interrupts_and_closed_pipes();
    environment::HostPool hosts(request->options.engines, {});
    pipeline::BuildLog log = pipeline::setup_log(hosts.cache().path());
    const std::string result = act(hosts.host_for(request->arch), log);
    log.end();
    fmt::print("{}", result);
    return ExitCode::ok;
  });
}

}  // namespace

void add_image(Command& root) {
  const auto request = std::make_shared<ImageRequest>();
  Command image = root.subcommand("image", "Build, list, print and prune builder images",
                                  "tebuild image build --only cuda=13");

  Command build = image.subcommand("build", "Make the rows' builder images ahead of the build",
                                   "tebuild image build --wheel core");
  add_image_options(build, *request);
  build.on_run([request] { return build_images(*request); });

  Command print = image.subcommand("print", "Show what the rows' builder images contain; needs no engine",
                                   "tebuild image print --wheel core");
  add_image_options(print, *request);
  print.flag("--dockerfile", request->dockerfile, "Print the Dockerfile of a layer instead");
  print.on_run([request] { return print_images(*request); });

  Command list = image.subcommand("list", "Show the layers and parts on an engine, with their sizes",
                                  "tebuild image list");
  list.flag("--json", request->json, "Print JSON");
  add_engine_command(list, request, [request](environment::BuildHost& host, pipeline::BuildLog& log) {
    return environment::describe(environment::list_images(host, log), request->json);
  });

  Command prune =
      image.subcommand("prune", "Remove the layers and parts that tebuild made", "tebuild image prune");
  prune.flag("--all", request->all, "The base image too");
  add_engine_command(prune, request, [request](environment::BuildHost& host, pipeline::BuildLog&) {
    std::string text;
    for (const std::string& name : environment::prune_images(host.engine(), request->all))
      text += "removed " + name + "\n";
    return text;
  });

  Command bootstrap = image.subcommand(
      "bootstrap", "Make the base image from Debian's packages, with no registry", "tebuild image bootstrap");
  add_engine_command(bootstrap, request, [request](environment::BuildHost& host, pipeline::BuildLog& log) {
    return environment::bootstrap_base(host.engine(), request->arch.value_or(host.engine().arch()), log) +
           "\n";
  });
}

}  // namespace tebuild::cli
