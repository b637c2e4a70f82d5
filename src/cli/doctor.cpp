#include "tebuild/environment/doctor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "tebuild/cli/commands.hpp"
#include "tebuild/cli/options.hpp"
#include "tebuild/environment/cache_folder.hpp"
#include "tebuild/pipeline/log.hpp"
#include "tebuild/sys/shared_library.hpp"
#include "tebuild/sys/signals.hpp"

namespace tebuild::cli {

void add_doctor(Command& root) {
  struct Request {
    environment::EngineOptions options;
    std::optional<model::Arch> arch;
    bool json = false;
    bool libraries = false;
  };
  const auto request = std::make_shared<Request>();
  Command command = root.subcommand(
      "doctor", "Check that this machine can build wheels, and say how to fix what is missing",
      "tebuild doctor --engine podman");
  add_engine_options(command, request->options);
  command.option("--arch", request->arch, "Check the engine that --remote gives this arch");
  command.flag("--json", request->json, "Print JSON");
  command.flag("--libraries", request->libraries,
               "Only load every library that tebuild can need, and list their files");
  command.on_run([request] {
    if (request->libraries) {
      for (const std::string& file : sys::load_all_libraries()) fmt::print("{}\n", file);
      return ExitCode::ok;
    }
    sys::catch_interrupts_and_closed_pipes();
    pipeline::BuildLog log = pipeline::setup_log(environment::cache_path(request->options));
    const std::vector<environment::HostCheck> checks =
        environment::examine_host(request->options, request->arch, log);
    log.end();
    fmt::print("{}", environment::describe(checks, request->json));
    const bool cannot_build = std::ranges::any_of(
        checks, [](const auto& check) { return check.result == environment::Verdict::lacking; });
    return cannot_build ? ExitCode::environment : ExitCode::ok;
  });
}

}  // namespace tebuild::cli
