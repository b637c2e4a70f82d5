#include <fmt/core.h>

#include <memory>

#include "tebuild/base/log.hpp"
#include "tebuild/cli/commands.hpp"
#include "tebuild/cli/options.hpp"
#include "tebuild/publish/findings.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/workflow/files.hpp"

namespace tebuild::cli {
namespace {

struct WorkflowArguments {
  std::string file;
  std::string output;
  workflow::WorkflowOptions choices;
  bool check = false;
};

ExitCode run_workflow(const WorkflowArguments& options) {
  workflow::WorkflowOptions changes = options.choices;
  std::erase_if(changes, [](const auto& choice) { return choice.second.empty(); });
  Diagnostics findings;
  for (const workflow::Workflow& each : workflow::generate(options.file, options.output, changes)) {
    const auto staleness = workflow::staleness_of(each);
    if (!staleness) {
      log::info("{} is up to date", each.path.string());
    } else if (options.check) {
      findings.push_back(*staleness);
    } else if (each.wanted.empty()) {
      fs::remove(each.path);
      log::info("removed {}, since {}", each.path.string(), staleness->message);
      continue;
    } else {
      sys::write_file(each.path, each.wanted);
    }
    if (!each.release_file.empty())
      append(findings, check_lock_for_runners(each.release_file, {.profile = each.profile}));
    if (!options.check) fmt::print("{}\n{}", each.path.string(), each.for_caller);
  }
  publish::stop_on_errors(findings);
  return ExitCode::ok;
}

}  // namespace

void add_workflow(Command& root) {
  const auto options = std::make_shared<WorkflowArguments>();
  Command command = root.subcommand(
      "workflow", "Write the GitHub Actions workflow that builds and publishes a release",
      "tebuild workflow --install OWNER/tebuild@COMMIT --rehearse pull-request\n\n"
      "A workflow remembers the options that it was written with. The value `default` takes one back.");
  command.option("FILE PATH", options->file,
                 "The release file (default: that of each workflow, or tebuild.yaml)");
  command.flag("--check", options->check, "Write nothing, and fail if a workflow is out of date");
  command.option("--output FILE", options->output,
                 "The workflow (default: .github/workflows/wheels.yml, or a schedule's trigger)");
  for (const workflow::OptionInfo& known : workflow::known_options()) {
    const std::string usual = known.default_value.empty() ? "" : " (default: " + known.default_value + ")";
    command.option("--" + known.name + " " + known.value_name, options->choices[known.name],
                   known.help + usual);
  }
  command.on_run([options] { return run_workflow(*options); });
}

}  // namespace tebuild::cli
