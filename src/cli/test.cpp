#include <fmt/core.h>

#include <algorithm>

#include "tebuild/cli/backfill.hpp"
#include "tebuild/cli/commands.hpp"
#include "tebuild/cli/options.hpp"
#include "tebuild/environment/cache_folder.hpp"
#include "tebuild/pipeline/console.hpp"
#include "tebuild/pipeline/report.hpp"
#include "tebuild/pipeline/test_run.hpp"
#include "tebuild/pipeline/test_task.hpp"
#include "tebuild/publish/nightly.hpp"
#include "tebuild/publish/planned_version.hpp"
#include "tebuild/publish/published_wheels.hpp"
#include "tebuild/sys/signals.hpp"
#include "tebuild/upstream/settler.hpp"

namespace tebuild::cli {
namespace {

using pipeline::Outcome;

struct TestArguments : BuildArguments {
  std::string release;
  std::string index;
  bool json = false;
};

void settle_options(pipeline::BuildOptions& options) {
  const auto refuse = [](const char* message, const char* fix) {
    throw Error(ExitCode::usage, message, fix);
  };
  if (options.system_site_packages && !options.here)
    refuse("--system-site-packages needs --here", "pass both");
  if (!options.engines.remotes.empty() && (options.here || !options.runner.empty()))
    refuse("--here and --runner are about this machine, so they cannot go with --remote",
           "run tebuild on the machine that has the GPU");
  if (options.runner.empty()) return;
  if (options.gpu_test == pipeline::GpuTest::never)
    refuse("--runner records a GPU test, so it cannot go with --gpu-test never", "leave one of them out");
  options.gpu_test = pipeline::GpuTest::always;
}

void report_test_failure(const Outcome& outcome) {
  pipeline::report_failure(outcome, command_for(outcome.target.id));
}

std::vector<Outcome> test_one_file(const TestArguments& arguments) {
  if (!arguments.release.empty() || !arguments.index.empty())
    throw Error(ExitCode::usage, "--release and --index take the release file, not a wheel");
  if (arguments.options.gpu_test == pipeline::GpuTest::never || !arguments.options.runner.empty()) {
    throw Error(ExitCode::usage, "a wheel without its release file gets only the GPU test, and no record",
                "name the release file, or leave --gpu-test and --runner out");
  }
  pipeline::require_real_driver();
  model::Waivers waivers;
  for (const std::string& rule : arguments.selection.waived) waivers.push_back({rule});
  const Outcome outcome = pipeline::test_gpu_code(arguments.file, waivers);
  if (outcome.result == pipeline::Result::failed)
    pipeline::report_failure(outcome, {"tebuild", "-v", "test", arguments.file});
  return {outcome};
}

std::vector<Outcome> test_published(const TestArguments& arguments) {
  publish::PublishRequest request{.file = arguments.file, .selection = arguments.selection};
  request.repository = arguments.selection.repository;
  request.policy.tag = arguments.release;
  // A nightly has the date and the torch of its own night.
  if (arguments.selection.nightly && !arguments.release.empty())
    request.selection.settler =
        upstream::make_settler({.builds = [request] { return publish::newest_builds(request); }});
  const publish::PublishedWheels published = arguments.release.empty()
                                                 ? publish::wheels_of_index(request, arguments.index)
                                                 : publish::wheels_of_release(request, arguments.release);
  pipeline::BuildOptions options = arguments.options;
  options.release_tag = published.tag;
  options.release_version = publish::tagged_version(published.release.project, published.tag);
  const auto find = [&](const model::Target& target) {
    if (!published.copies.contains(target.id))
      return Outcome{.result = pipeline::Result::skipped, .message = published.place + " does not have it"};
    auto [file, manifest] = published.fetch(target, environment::cache_path(options.engines) / "fetched");
    return Outcome{.result = pipeline::Result::reused, .file = file, .manifest = std::move(manifest)};
  };
  return pipeline::test_all(published.release, find, !arguments.selection.ids.empty(), options,
                            report_test_failure);
}

std::vector<Outcome> test_release(const TestArguments& arguments) {
  if (!arguments.release.empty() || !arguments.index.empty()) return test_published(arguments);
  pipeline::BuildOptions options = arguments.options;
  const matrix::ReleaseMatrix release = load_to_build(arguments, options, /*downloads=*/true);
  return pipeline::test_all(release, pipeline::wheels_in(options.out), !arguments.selection.ids.empty(),
                            options, report_test_failure);
}

ExitCode run_tests(TestArguments& arguments) {
  settle_options(arguments.options);
  sys::catch_interrupts_and_closed_pipes();
  const std::vector<Outcome> outcomes =
      arguments.file.ends_with(".whl") ? test_one_file(arguments) : test_release(arguments);
  fmt::print("{}", arguments.json ? pipeline::report_json(outcomes) : pipeline::report_text(outcomes));
  pipeline::add_to_step_summary(pipeline::report_markdown(outcomes, "test"));
  sys::throw_if_interrupted();
  const auto is_skipped = [](const Outcome& outcome) { return outcome.result == pipeline::Result::skipped; };
  if (std::ranges::all_of(outcomes, is_skipped))
    throw Error("no wheel was tested",
                "see the reasons above; --dir names the output folder of `tebuild wheel`");
  return pipeline::exit_code_of(outcomes);
}

}  // namespace

void add_test(Command& root) {
  const auto arguments = std::make_shared<TestArguments>();
  pipeline::BuildOptions& options = arguments->options;
  Command command =
      root.subcommand("test", "Test wheels that exist, on this machine's GPU too. FILE may be a wheel",
                      "tebuild test --only arch=x86_64 --here --gpu-test always");
  add_selection_options(command, arguments->file, arguments->selection);
  add_waive_option(command, arguments->selection.waived);
  command.option("--dir DIR", options.out,
                 "The output folder of `tebuild wheel`, which also gets the results");
  const Option release =
      command.option("--release TAG|latest", arguments->release, "Test the wheels of this release instead");
  command
      .option("--index URL", arguments->index,
              "Test the newest wheels of this site of `tebuild index` instead")
      .excludes(release);
  command.option("--gpu-test", options.gpu_test, "When to load the kernels and run `test.gpu_command`");
  command.option("--runner LABEL[,LABEL]", options.runner,
                 "Stand for this entry of `test.runners`, and test its rows");
  command.flag("--here", options.here, "Use a new virtual environment of this machine, and no engine")
      .from_environment("TEBUILD_TEST_HERE");
  command.flag("--system-site-packages", options.system_site_packages,
               "With --here: also use the packages of the Python on PATH, such as its torch");
  command.flag("--json", arguments->json, "Print the results as JSON");
  command.option("--timeout TIME", options.timeout, "Stop cleanly after this many minutes (or 45s, 5h)");
  add_keep_failed_option(command, options);
  add_input_options(command, *arguments);
  add_old_release_options(command, *arguments);
  // The wheels have the date and the nightly torch of the day on which they were built.
  arguments->selection.settler =
      upstream::make_settler({.torch_index = &options.torch_index,
                              .builds = [&options] { return upstream::builds_in(options.out); }});
  command.on_run([arguments] { return run_tests(*arguments); });
}

}  // namespace tebuild::cli
