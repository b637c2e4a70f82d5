#include <fmt/core.h>

#include "tebuild/cli/backfill.hpp"
#include "tebuild/cli/commands.hpp"
#include "tebuild/cli/options.hpp"
#include "tebuild/environment/cache_entries.hpp"
#include "tebuild/pipeline/console.hpp"
#include "tebuild/pipeline/estimate.hpp"
#include "tebuild/pipeline/report.hpp"
#include "tebuild/pipeline/run.hpp"
#include "tebuild/sys/signals.hpp"
#include "tebuild/workflow/options.hpp"

namespace tebuild::cli {
namespace {

struct WheelRequest : BuildArguments {
  bool dry_run = false;
  bool json = false;
  bool github_output = false;
  std::string slice;
  std::string added;
};

/// The second copy of the last wheel, which a job need not upload: `publish` reads only the first.
void write_github_output(const std::vector<pipeline::Outcome>& outcomes) {
  const pipeline::Outcome& last = outcomes.back();
  if (!last.manifest || last.manifest->rehearsal || last.manifest->asset == last.manifest->file) return;
  sys::append_to_file(
      sys::environment("GITHUB_OUTPUT"),
      "asset-copy=" + printable((last.file.parent_path() / last.manifest->asset).string()) + "\n");
}

ExitCode build_wheels(const WheelRequest& request) {
  pipeline::BuildOptions options = request.options;
  options.slice = pipeline::parse_slice(request.slice);
  options.proves_sdists = true;
  if (options.rehearse && options.gpu_test == pipeline::GpuTest::always) {
    throw Error(ExitCode::usage, "a rehearsal has no kernels to run, so it cannot go with --gpu-test always",
                "pass --gpu-test to the real build");
  }
  if (options.slice && options.timings) {
    throw Error(ExitCode::usage, "--timings shows a whole build, so it cannot go with --slice",
                "pass --timings to the build that follows the slices");
  }
  if (request.github_output && sys::environment("GITHUB_OUTPUT").empty())
    throw Error(ExitCode::usage, "--github-output needs GITHUB_OUTPUT, which GitHub Actions sets");
  pipeline::timeout_seconds(options.timeout);  // a dry run refuses a malformed one too
  const matrix::ReleaseMatrix release = load_to_build(request, options, !request.dry_run);
  const environment::LockFile lock = environment::read_lock(environment::lock_path(request.file));
  if (request.dry_run) {
    const std::vector<pipeline::PlannedTarget> targets = pipeline::plan_dry_run(release, options, lock);
    const pipeline::Forecast forecast(
        release, options,
        pipeline::timeout_seconds(options.timeout.empty() ? workflow::option({}, "timeout")
                                                          : options.timeout));
    fmt::print(
        "{}", request.json ? pipeline::plan_json(targets, forecast) : pipeline::plan_text(targets, forecast));
    forecast.warn_of_long_jobs(targets);
    return ExitCode::ok;
  }
  sys::catch_interrupts_and_closed_pipes();
  pipeline::BuildContext run(options, lock);
  const fs::path& cache = run.hosts.cache().path();
  const auto entries_before =
      request.added.empty() ? environment::CacheEntries() : environment::entries_in(cache);
  const std::vector<pipeline::Outcome> outcomes = pipeline::build_all(
      pipeline::plan_run(release, options, run.hosts), run, [](const pipeline::Outcome& outcome) {
        pipeline::report_failure(outcome, command_for(outcome.target.id));
      });
  if (!request.added.empty()) environment::merge_cache(cache, request.added, entries_before);
  fmt::print("{}", request.json ? pipeline::report_json(outcomes) : pipeline::report_text(outcomes));
  pipeline::add_to_step_summary(pipeline::report_markdown(outcomes));
  if (request.github_output && !outcomes.empty()) write_github_output(outcomes);
  sys::throw_if_interrupted();
  return pipeline::exit_code_of(outcomes);
}

}  // namespace

void add_wheel(Command& root) {
  const auto request = std::make_shared<WheelRequest>();
  pipeline::BuildOptions& options = request->options;
  Command command = root.subcommand("wheel", "Build, tag, verify and smoke-test wheels in containers",
                                    "tebuild wheel --only python=3.12 --only cuda=13 --only arch=aarch64");
  add_image_options(command, *request);
  add_old_release_options(command, *request);
  add_container_options(command, options);
  add_waive_option(command, request->selection.waived);
  command.flag("--dry-run", request->dry_run, "Print the plan; needs no engine");
  command.flag("--rehearse", options.rehearse, "Run every step and test, but generate no GPU code");
  command.flag("--json", request->json, "Print the plan or the results as JSON");
  command.flag("--github-output", request->github_output,
               "Write `asset-copy`, the last wheel's second name, to GITHUB_OUTPUT");
  command.flag("-k,--keep-going", options.keep_going, "Build the other wheels after one has failed");
  command.flag("--rebuild", options.rebuild, "Build even what is unchanged");
  command.flag("--no-cache", options.no_cache,
               "As --rebuild, and use no cached object, source or prebuilt wheel");
  command.option(
      "--slice I/N|list", request->slice,
      "Make no wheel: compile only share I of N into the cache, or list the files for such slices");
  command.option("--added DIR", request->added,
                 "Also copy what the run adds to the compiler cache here, for `cache merge`");
  command.flag("--timings", options.timings, "Also write OUT/<id>/timings.html: where the time went");
  command.flag("--locked", options.locked, "Refuse a row that the lock file does not pin");
  command.flag("--reuse-needs", options.reuse_needs,
               "Fail rather than build a needed core that is not in OUT");
  command.flag("--no-smoke-test", options.skip_smoke_test, "Skip the smoke test, and say so in the manifest");
  command.option("--gpu-test", options.gpu_test, "When to run `test.gpu_command`");
  command.option("--parallel", options.parallel, "Rows at once on an engine (default: what it has room for)");
  command.option("--timeout TIME", options.timeout, "Stop cleanly after this many minutes (or 45s, 5h)");
  command.option("--expect-version VERSION", options.expected_version,
                 "Refuse a project that has another version");
  command.on_run([request] { return build_wheels(*request); });
}

}  // namespace tebuild::cli
