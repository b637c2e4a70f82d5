#include "tebuild/wheel/inspect.hpp"

#include <fmt/core.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "tebuild/cli/commands.hpp"
#include "tebuild/sys/signals.hpp"

namespace tebuild::cli {
namespace {

struct InspectOptions {
  std::string wheel;
  bool json = false;
  bool kernels = false;
};

ExitCode run_inspect(const InspectOptions& options) {
  sys::catch_interrupts();
  const wheel::Inspection inspection = wheel::inspect(options.wheel);
  if (options.json) {
    fmt::print(
        "{}\n",
        as_json(inspection, options.kernels).dump(2, ' ', false, nlohmann::json::error_handler_t::replace));
  } else {
    fmt::print("{}", as_text(inspection));
    for (const wheel::KernelGroup& group : inspection.kernels.groups) {
      if (options.kernels) fmt::print("\n{}", as_text(group));
    }
  }
  for (const Diagnostic& finding : inspection.scan.findings) fmt::print(stderr, "{}", as_text(finding));
  return has_errors(inspection.scan.findings) ? ExitCode::failed : ExitCode::ok;
}

}  // namespace

void add_inspect(Command& root) {
  const auto options = std::make_shared<InspectOptions>();
  Command command = root.subcommand("inspect", "Show a wheel's binaries and GPU code, and which GPUs run it",
                                    "tebuild inspect demo_cu13-1.0-py3-none-manylinux_2_28_aarch64.whl");
  command.option("wheel WHEEL", options->wheel, "Any Linux wheel").required();
  command.flag("--json", options->json, "Print JSON instead of tables");
  command.flag("--kernels", options->kernels, "Also name each kernel, with the GPUs that run it");
  command.on_run([options] { return run_inspect(*options); });
}

}  // namespace tebuild::cli
