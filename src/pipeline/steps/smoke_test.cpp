#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <optional>
#include <set>

#include "tebuild/pipeline/test_task.hpp"
#include "tebuild/pipeline/verification.hpp"
#include "tebuild/verify/smoke_verdict.hpp"

namespace tebuild::pipeline::steps {
namespace {

constexpr const char* smoke_check = "smoke-test";
constexpr std::size_t most_named = 20;

verify::TestContext context_of(const Plan& plan, const TestTask& task) {
  verify::TestContext context{.framework = plan.target().framework().name,
                              .framework_folder = plan.packages.path_of(environment::PartRole::framework),
                              .cuda_folders = task.cuda_folders,
                              .own_image = !plan.image_inputs.own_image().empty()};
  if (task.request.is_here) {
    context.own_image = true;
    context.image_name = "this machine";
    context.own_folder = fs::canonical(task.sandbox.top);
  }
  const std::string prefix = fs::path(task.request.python_program).parent_path().parent_path();
  if (prefix != "/" && prefix != "/usr" && prefix != "/usr/local") context.python_folder = prefix;
  return context;
}

std::string what_was_run(const Plan& plan, const TestTask& task, const agent::TestResult& facts) {
  const environment::ImageInputs& inputs = plan.image_inputs;
  const Strings& imports = task.request.imports;
  return fmt::format(
      "pip installed it{} on {}{}{}{}", imports.empty() ? "" : " and Python imported " + join(imports, ", "),
      inputs.arch, inputs.method == model::Method::native ? "" : " under qemu",
      facts.used_stub ? ", with a driver stub" : "",
      task.request.is_here
          ? (task.request.image_site.empty() ? ", with no container" : ", beside this machine's own packages")
      : facts.has_compiler ? ", in an image that has a compiler"
                           : "");
}

std::string what_was_imported(const verify::LoadVerdict& verdict) {
  std::string text;
  if (verdict.modules > 0) text += fmt::format("; {} extension module(s) imported", verdict.modules);
  if (verdict.entry_points > 0) text += fmt::format("; {} entry point(s) resolved", verdict.entry_points);
  if (!verdict.not_imported.empty()) text += "; not imported: " + first_few(verdict.not_imported, most_named);
  return text;
}

std::string what_was_loaded(const verify::LoadVerdict& verdict) {
  std::string text;
  if (const std::size_t all = verdict.loaded + verdict.not_loaded.size(); all > 0)
    text = fmt::format("; {} of {} binaries loaded with all symbols bound", verdict.loaded, all);
  if (!verdict.not_loaded.empty()) text += "; not loaded: " + first_few(verdict.not_loaded, most_named);
  return text + rules_in(verdict.findings);
}

void log_details(const verify::LoadVerdict& verdict, const agent::TestResult& facts, BuildLog& log) {
  std::set<std::string> shown;  // the modules of a package that fails all have its output
  for (const agent::ImportReport& import : facts.imports) {
    if (!import.output.empty() && shown.insert(import.output).second)
      log.output(fmt::format("the import of {} printed:{}\n", printable(import.subject),
                             quoted_lines(import.output)));
  }
  for (const std::string& subject : verdict.not_imported)
    log.output("not imported: " + printable(subject) + "\n");
  for (const std::string& binary : verdict.not_loaded) log.output("not loaded: " + printable(binary) + "\n");
}

/// Throws if there is an error among the findings, or else if an import failed.
void report_findings(const verify::LoadVerdict& verdict, const std::optional<agent::Failure>& failed_import,
                     BuildLog& log) {
  const std::optional<agent::Failure> error = log_findings(verdict.findings, log, /*names_wheels=*/true);
  if (!error && failed_import) throw agent::Failure(*failed_import);
  if (!error) return;
  const std::string fix =
      error->remedy().empty() ? "if the binary need not load, list it in `test.optional`" : error->remedy();
  agent::Failure failure(agent::Cause::test, error->what(), fix, error->excerpt);
  if (failed_import) {
    failure = {failed_import->cause(), fmt::format("{}; {}", failed_import->what(), error->what()),
               failed_import->cause() == agent::Cause::test ? fix : "",
               failed_import->excerpt + error->excerpt};
  }
  failure.left_to_extras = verdict.left_to_extras;
  throw agent::Failure(failure);
}

/// One container's facts, and the failure of `test.imports` if there was one.
struct Trial {
  agent::TestResult facts;
  std::optional<agent::Failure> failed_import;
};

Trial run_trial(const TestTask& task, const StepContext& context) {
  const std::int64_t start = context.log.position();
  Trial trial{context.host.runner().run(task.request, task.sandbox, context.log)};
  if (const int status = trial.facts.import_status; status != 0) {
    const agent::FailureReport report{
        .message = status == -SIGALRM ? "the import did not finish" : "the import failed", .status = status};
    trial.failed_import = agent::classify(agent::Activity::test, report, *context.log.read_from(start));
  }
  return trial;
}

/// Whether an import failed that `test.requires`, or a package that was hidden, might mend.
bool may_need_test_packages(const Plan& plan, const TestTask& task, const agent::TestResult& facts) {
  const bool has_more = !plan.recipe().test.requirements.empty();
  return std::ranges::any_of(facts.imports, [&](const agent::ImportReport& import) {
    const bool was_hidden = task.request.hides_undeclared && facts.providers.contains(import.missing);
    return !import.error.empty() && (has_more || was_hidden);
  });
}

/// Repeats the imports with the tests' packages. What the loader did stays as users would see it.
Trial with_test_packages(agent::TestResult first, const std::vector<verify::TestedWheel>& wheels,
                         const Artifact& artifact, const StepContext& context) {
  context.log.progress("an import failed with only what pip installs; adding the test's packages");
  Trial trial = run_trial(prepare_test(wheels, artifact, context, TestPackages::of_tests), context);
  trial.facts.loads = std::move(first.loads);
  return trial;
}

model::Check import_and_load(const Artifact& artifact, const std::vector<verify::TestedWheel>& wheels,
                             const TestTask& task, const StepContext& context) {
  const Plan& plan = artifact.plan;
  verify::TestContext known = context_of(plan, task);
  Trial trial = run_trial(task, context);
  const char* condition = trial.failed_import ? ", once the test's own packages were added" : "";
  if (may_need_test_packages(plan, task, trial.facts)) {
    known.first_imports = trial.facts.imports;
    trial = with_test_packages(std::move(trial.facts), wheels, artifact, context);
  }
  if (trial.failed_import) known.import_error = trial.failed_import->what() + trial.failed_import->excerpt;
  const verify::LoadVerdict verdict = verify::judge_loading(wheels, known, trial.facts);
  log_details(verdict, trial.facts, context.log);
  report_findings(verdict, trial.failed_import, context.log);
  return {smoke_check, model::CheckResult::passed,
          what_was_run(plan, task, trial.facts) + condition + what_was_imported(verdict) +
              what_was_loaded(verdict)};
}

model::Check run_smoke_test(const Artifact& artifact, const StepContext& context) {
  if (context.run.options.skip_smoke_test)
    return {smoke_check, model::CheckResult::skipped, "--no-smoke-test"};
  const Plan& plan = artifact.plan;
  const bool has_imports = !plan.recipe().test.imports.empty();
  std::vector<verify::TestedWheel> wheels = wheels_to_test(artifact, context);
  for (verify::TestedWheel& wheel : wheels) verify::list_binaries(wheel, plan.target().python());
  // A metapackage is such a wheel, and it requires others that are yet to be built.
  if (!has_imports && wheels.back().binaries.empty() && !wheels.back().has_start_up_code)
    return {smoke_check, model::CheckResult::skipped, "the wheel names no `test.imports`, and has no binary"};
  context.log.begin("smoke test");
  TestTask task;
  try {
    task = prepare_test(wheels, artifact, context, TestPackages::of_users);
  } catch (const agent::Failure& failure) {
    // The requirements may be on an index that only the wheel's users have.
    if (has_imports || failure.cause() != agent::Cause::packages) throw;
    const std::string why = fmt::format("its requirements could not be installed: {}", failure.what());
    // `verify` left the search for the wheel's own libraries to this test.
    verify_file(artifact.file, context.planned, context.needs, context.log);
    context.log.warn("the wheel was not tested, since " + why);
    return {smoke_check, model::CheckResult::unverified, why};
  }
  return import_and_load(artifact, wheels, task, context);
}

}  // namespace

Artifact smoke_test(Artifact artifact, const StepContext& context) {
  if (artifact.is_wheel()) artifact.manifest.checks.push_back(run_smoke_test(artifact, context));
  return artifact;
}

}  // namespace tebuild::pipeline::steps
