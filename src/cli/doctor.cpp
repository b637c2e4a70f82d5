#include "tebuild/builder/doctor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "tebuild/cli/build_options.hpp"
#include "tebuild/cli/commands.hpp"
#include "tebuild/sys/signals.hpp"

namespace tebuild::cli {

void add_doctor(Command& root) {
  struct Request {
    builder::EngineOptions options;
    std::string arch;
    bool json = false;
  };
  const auto request = std::make_shared<Request>();
  Command command =
      root.subcommand("doctor", "Check that this machine can build wheels, and say how to fix what it lacks",
                      "tebuild doctor --engine podman");
  add_engine_options(command, request->options);
  command.option("--arch", request->arch, "Check the engine that --remote gives this arch")
      .choices({"x86_64", "aarch64"});
  command.flag("--json", request->json, "Print JSON");
  command.on_run([request] {
    sys::catch_interrupts();
    const std::vector<builder::HostCheck> checks = builder::examine_host(request->options, request->arch);
    fmt::print("{}", builder::describe(checks, request->json));
    const bool lacks = std::any_of(checks.begin(), checks.end(), [](const auto& check) {
      return check.result == builder::HostCheck::Result::lacking;
    });
    return lacks ? ExitCode::environment : ExitCode::ok;
  });
}

}  // namespace tebuild::cli
