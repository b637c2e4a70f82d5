#include "tebuild/pipeline/test_run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "tebuild/base/log.hpp"
#include "tebuild/environment/fetch.hpp"
#include "tebuild/model/own_files.hpp"
#include "tebuild/model/test_records.hpp"
#include "tebuild/pipeline/failure_shell.hpp"
#include "tebuild/pipeline/here.hpp"
#include "tebuild/sys/cuda_driver.hpp"
#include "tebuild/sys/signals.hpp"
#include "tebuild/verify/gpu_load.hpp"

namespace tebuild::pipeline {
namespace {

Outcome not_tested(const model::Target& target, std::string why) {
  return {.target = target, .result = Result::skipped, .message = std::move(why)};
}

/// Why a selected target has no test on this machine, or "".
std::string reason_not_to_test(const model::Target& target, const BuildOptions& options) {
  if (target.recipe->kind == model::WheelKind::sdist) return "an sdist is not installed";
  if (!target.recipe->prebuilt.empty()) return "it is prebuilt";
  const auto fits = [](const model::Target& tuple) { return obstacle_here(tuple).empty(); };
  return options.here && std::ranges::none_of(target.tuples(), fits) ? obstacle_here(target) : "";
}

void keep_rows_of_runner(matrix::ReleaseMatrix& release, const std::string& runner) {
  Strings named;
  for (const model::Target& target : release.targets) {
    std::ranges::copy_if(target.test_runners, std::back_inserter(named),
                         [&](const std::string& labels) { return !contains(named, labels); });
  }
  if (!contains(named, runner)) {
    throw Error(ExitCode::usage,
                fmt::format("no selected row has \"{}\" in its `test.runners`", printable(runner)),
                named.empty() ? "add it there, or leave --runner out"
                              : "choose one of: " + printable(join(named, "; ")));
  }
  std::erase_if(release.targets,
                [&](const model::Target& target) { return !contains(target.test_runners, runner); });
}

class TestRun {
 public:
  TestRun(BuildContext& run, FindWheel find) : run_(run), options_(run.options), find_(std::move(find)) {}

  using GetNeeds = std::function<std::vector<Outcome>(BuildLog&)>;

  Outcome test(const PlannedTarget& planned, const Outcome& wheel, const GetNeeds& get_needs) {
    const sys::Stopwatch stopwatch;
    model::TestRecord record{
        .runner = options_.runner,
        .sha256 = wheel.manifest->sha256,
        .settings = model::test_settings_digest(planned.plan.inputs.project, planned.target)};
    const fs::path stem =
        fs::path(options_.out) / planned.target.id / model::test_record_stem(machine_name());
    fs::create_directories(stem.parent_path());
    BuildLog log(planned.target.id, stem.string() + ".log", /*alone=*/true);
    Outcome outcome = wheel;
    try {
      prepare_for_failure(log, run_);
      const std::vector<Outcome> needs = get_needs(log);
      for (const Outcome& need : needs) {
        if (need.target.is_core() && need.manifest) record.cores[need.target.id] = need.manifest->sha256;
      }
      record.checks = run_checks(planned, wheel, needs, log);
      record.passed = true;
      if (used_a_driver(record.checks)) record.gpu = gpu_for(planned.plan, options_);
      outcome.result = Result::tested;
      outcome.manifest->checks = record.checks;
      outcome.manifest->findings = log.findings();
      outcome.manifest->tests = {record};
      log.end();
    } catch (const std::exception& error) {
      outcome = failed_with(planned.target, error);
      record.failure = outcome.message;
      if (has_driver()) record.gpu = gpu_for(planned.plan, options_);
      log.end_with("failed");
      outcome.shell = shell_after(error, log, run_);
    }
    if (outcome.code != ExitCode::interrupted)
      sys::write_file(stem.string() + ".json", model::to_text(record));
    if (log.has_begun()) outcome.log = log.file();
    outcome.target = planned.target;
    outcome.seconds = stopwatch.seconds();
    return outcome;
  }

  /// `all` has the targets that it needs.
  std::vector<Outcome> wheels_needed_by(const PlannedTarget& planned, const std::vector<PlannedTarget>& all,
                                        BuildLog& log) {
    std::vector<Outcome> needs;
    needs.reserve(all.size());
    for (const PlannedTarget& other : all) needs.push_back({.target = other.target});
    needs = needs_of(planned.target, needs);
    std::erase_if(needs,
                  [](const Outcome& need) { return need.target.recipe->kind == model::WheelKind::sdist; });
    for (Outcome& need : needs) {
      const model::Target target = need.target;
      const auto is_it = [&](const PlannedTarget& other) { return other.target.id == target.id; };
      if (!taken_.contains(target.id)) taken_[target.id] = take(*std::ranges::find_if(all, is_it), log);
      need = taken_.at(target.id);
      need.target = target;
      if (!need.file.empty()) continue;
      throw agent::Failure(agent::Cause::input, fmt::format("it needs {}, and {}", target.id, need.message),
                           fmt::format("put that wheel's folder beside this one's, or pass --prebuilt {}",
                                       target.recipe->name));
    }
    return needs;
  }

 private:
  bool has_driver() const {
    return options_.gpu_test != GpuTest::never && !sys::cuda_driver().devices.empty();
  }

  /// A later test on the same kind of machine replaces the record of an earlier one.
  std::string machine_name() const {
    if (!options_.runner.empty()) return options_.runner;
    if (!has_driver()) return "no GPU";
    return sys::cuda_driver().is_stand_in ? "stand-in" : sys::cuda_driver().devices.front().name;
  }

  Outcome take(const PlannedTarget& need, BuildLog& log) const {
    if (need.prebuilt.empty()) return find_(need.target);
    Outcome outcome{.result = Result::prebuilt, .file = need.prebuilt};
    if (model::is_wheel_path(need.prebuilt)) return outcome;
    outcome.file = options_.here ? download_here(need.prebuilt, need.target,
                                                 run_.hosts.cache().scratch() / "prebuilt" / need.target.id,
                                                 run_.hosts.deadline(), log)
                                 : environment::fetch_wheel({need.prebuilt, need.target.arch()},
                                                            need.target.python(), run_.hosts, log);
    return outcome;
  }

  std::vector<model::Check> run_checks(const PlannedTarget& planned, const Outcome& wheel,
                                       const std::vector<Outcome>& needs, BuildLog& log) {
    const sys::TemporaryFolder scratch(run_.hosts.cache().scratch());
    const Sharing alone;
    const HistoryFiles none;
    const StepContext context{
        planned, needs, alone, none, run_, run_.hosts.host_for(planned.target.arch()), log, scratch.path()};
    // Installing a framework takes minutes, and a runner without a GPU should not wait for that.
    if (!options_.runner.empty()) require_real_driver();
    Artifact artifact{.plan = planned.plan, .file = wheel.file};
    if (!options_.here || obstacle_here(planned.target).empty())
      artifact = steps::prepare_image(std::move(artifact), context);
    model::Variables& names = artifact.plan.names();
    names["package"] = wheel.manifest->package;
    names["version"] = wheel.manifest->version;
    names.insert(wheel.manifest->names.begin(), wheel.manifest->names.end());
    names.emplace("platform_tag", split(wheel.file.stem().string(), '-').back());
    std::vector<model::Check> checks = steps::test_each_tuple(std::move(artifact), context).manifest.checks;
    if (!options_.runner.empty() && !used_a_driver(checks)) {
      throw agent::Failure(
          agent::Cause::test,
          "nothing ran on the GPU: no kernel of the wheel was loaded, and it names no `test.gpu_command`",
          "add a `test.gpu_command`, or take the row out of `test.runners` with a `when`");
    }
    return checks;
  }

  BuildContext& run_;
  const BuildOptions& options_;
  FindWheel find_;
  std::map<std::string, Outcome> taken_;  // the needed wheels, by id
};

/// Leaves in `release` the targets that can be tested, and returns an outcome for each that was selected.
std::vector<Outcome> find_wheels(matrix::ReleaseMatrix& release, const FindWheel& find, bool required,
                                 const BuildOptions& options) {
  std::vector<Outcome> found;
  for (const model::Target& target : std::exchange(release.targets, {})) {
    if (!target.recipe)
      throw Error(release.file.string() + " has no `wheels:` section, so there is nothing to test");
    const std::string reason = reason_not_to_test(target, options);
    Outcome& wheel = found.emplace_back(not_tested(target, reason));
    try {
      if (reason.empty()) wheel = find(target);
      const bool is_a_wheel =
          target.recipe->prebuilt.empty() && target.recipe->kind != model::WheelKind::sdist;
      if (wheel.file.empty() && required && is_a_wheel)
        throw agent::Failure(agent::Cause::input, "it cannot be tested, since " + wheel.message,
                             "check --dir, or select other rows");
    } catch (const Error& error) {
      wheel = failed_with(target, error);
    }
    wheel.target = target;
    if (!wheel.file.empty()) release.targets.push_back(target);
  }
  return found;
}

}  // namespace

FindWheel wheels_in(const fs::path& out) {
  return [out](const model::Target& target) {
    const fs::path folder = out / target.id;
    const fs::path path = folder / model::manifest_file_name;
    if (!fs::exists(path))
      return not_tested(target, fs::exists(folder / model::rehearsal_folder_name)
                                    ? "it was only rehearsed"
                                    : "it is not in " + out.string());
    const model::Manifest manifest = model::parse_manifest(sys::read_file(path), path.string());
    const fs::path file = folder / manifest.file;
    if (manifest.rehearsal || manifest.id != target.id || !fs::is_regular_file(file) ||
        sys::sha256_of_file(file) != manifest.sha256) {
      throw agent::Failure(agent::Cause::check,
                           file.string() + " is missing, or is not the wheel that its manifest describes",
                           "fetch or build it again");
    }
    return Outcome{.result = Result::reused, .file = file, .manifest = manifest};
  };
}

std::vector<Outcome> test_all(matrix::ReleaseMatrix release, const FindWheel& find, bool required,
                              BuildOptions options, const std::function<void(const Outcome&)>& on_failure) {
  options.only_tests = true;
  if (!options.runner.empty()) keep_rows_of_runner(release, options.runner);
  std::vector<Outcome> outcomes = find_wheels(release, find, required || !options.runner.empty(), options);
  for (const Outcome& outcome : outcomes) {
    if (outcome.result == Result::failed) on_failure(outcome);
    if (outcome.manifest) options.expected_version = outcome.manifest->version;
  }
  if (release.targets.empty()) return outcomes;

  std::optional<BuildContext> run;
  const auto connect_here = [&](const std::string&) {
    return host_here(options, run->hosts.cache().scratch());
  };
  run.emplace(options, environment::read_lock(environment::lock_path(release.file)),
              options.here ? environment::HostPool::Connect(connect_here) : nullptr);
  const std::vector<PlannedTarget> targets = plan_run(release, options, run->hosts);
  TestRun tests(*run, find);
  for (Outcome& outcome : outcomes) {
    if (outcome.file.empty()) continue;
    const auto is_it = [&](const PlannedTarget& planned) { return planned.target.id == outcome.target.id; };
    const PlannedTarget& planned = *std::ranges::find_if(targets, is_it);
    const auto get_needs = [&](BuildLog& log) { return tests.wheels_needed_by(planned, targets, log); };
    outcome = sys::interrupted() ? not_tested(outcome.target, "the run was interrupted")
                                 : tests.test(planned, outcome, get_needs);
    if (outcome.result == Result::failed) on_failure(outcome);
  }
  return outcomes;
}

Outcome test_again(const Outcome& wheel, const StepContext& context) {
  Outcome outcome =
      TestRun(context.run, {}).test(context.planned, wheel, [&](BuildLog&) { return context.needs; });
  if (outcome.is_ready()) outcome.result = wheel.result;
  return outcome;
}

Outcome test_gpu_code(const fs::path& wheel, const model::Waivers& waivers) {
  const sys::Stopwatch stopwatch;
  const model::Target target{.id = wheel.filename().string()};
  Outcome outcome{.target = target, .result = Result::tested, .file = wheel};
  try {
    const verify::GpuLoad load =
        verify::load_on_gpu({verify::describe_wheel(wheel, {.waive = waivers}, true)},
                            [](const std::string& line) { log::debug("{}", line); });
    const auto first = std::ranges::find(load.findings, Severity::error, &Diagnostic::severity);
    if (first != load.findings.end())
      throw agent::Failure(agent::Cause::test, first->message, first->fix, load.check().detail + "\n");
    const std::vector<model::Check> checks = {
        load.check(),
        {"smoke-test", model::CheckResult::skipped, "it needs the release file, which says what to install"}};
    const std::string sha256 = sys::sha256_of_file(wheel);
    outcome.manifest = {.id = target.id,
                        .file = target.id,
                        .asset = target.id,
                        .sha256 = sha256,
                        .checks = checks,
                        .findings = load.findings};
    outcome.manifest->tests = {
        {.sha256 = sha256, .passed = true, .gpu = verify::gpu_of_this_machine(), .checks = checks}};
  } catch (const Error& error) {
    outcome = failed_with(target, error);
  }
  outcome.seconds = stopwatch.seconds();
  return outcome;
}

}  // namespace tebuild::pipeline
