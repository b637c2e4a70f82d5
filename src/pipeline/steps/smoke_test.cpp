#include <fmt/core.h>

#include <optional>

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
  const std::string prefix = fs::path(task.request.python_program).parent_path().parent_path();
  if (prefix != "/" && prefix != "/usr" && prefix != "/usr/local") context.python_folder = prefix;
  return context;
}

std::string what_was_run(const Plan& plan, const TestTask& task, const agent::TestResult& facts) {
  const environment::ImageInputs& inputs = plan.image_inputs;
  const Strings& imports = task.request.imports;
  return fmt::format("pip installed it{} on {}{}{}{}",
                     imports.empty() ? "" : " and Python imported " + join(imports, ", "), inputs.arch,
                     inputs.method == model::Method::native ? "" : " under qemu",
                     facts.used_stub ? ", with a driver stub" : "",
                     facts.has_compiler ? ", in an image that has a compiler" : "");
}

std::string what_was_loaded(const verify::LoadVerdict& verdict) {
  std::string text;
  if (const std::size_t all = verdict.loaded + verdict.not_loaded.size(); all > 0)
    text = fmt::format("; {} of {} binaries loaded with all symbols bound", verdict.loaded, all);
  if (!verdict.not_loaded.empty()) text += "; not loaded: " + first_few(verdict.not_loaded, most_named);
  return text + rules_in(verdict.findings);
}

/// Throws if there is an error among the findings, or else if an import failed.
void report_findings(const verify::LoadVerdict& verdict, const std::optional<agent::Failure>& failed_import,
                     BuildLog& log) {
  for (const std::string& binary : verdict.not_loaded) log.output("not loaded: " + printable(binary) + "\n");
  const std::optional<agent::Failure> error = log_findings(verdict.findings, log, /*names_wheels=*/true);
  if (!error && failed_import) throw agent::Failure(*failed_import);
  if (!error) return;
  const std::string fix =
      error->remedy().empty() ? "if the binary need not load, list it in `test.optional`" : error->remedy();
  if (!failed_import) throw agent::Failure(agent::Cause::test, error->what(), fix, error->excerpt);
  throw agent::Failure(failed_import->cause(), fmt::format("{}; {}", failed_import->what(), error->what()),
                       failed_import->cause() == agent::Cause::test ? fix : "",
                       failed_import->excerpt + error->excerpt);
}

model::Check import_and_load(const Plan& plan, const std::vector<verify::TestedWheel>& wheels,
                             const TestTask& task, const StepContext& context) {
  const std::int64_t start = context.log.position();
  const agent::TestResult facts = context.host.runner().run(task.request, task.sandbox, context.log);
  verify::TestContext known = context_of(plan, task);
  std::optional<agent::Failure> failed_import;
  if (facts.import_status != 0) {
    const agent::FailureReport report{.message = "the import failed", .status = facts.import_status};
    failed_import = agent::classify(agent::Activity::test, report, *context.log.read_from(start));
    known.import_error = failed_import->what() + failed_import->excerpt;
  }
  const verify::LoadVerdict verdict = verify::judge_loading(wheels, known, facts);
  report_findings(verdict, failed_import, context.log);
  return {smoke_check, model::CheckResult::passed,
          what_was_run(plan, task, facts) + what_was_loaded(verdict)};
}

model::Check run_smoke_test(const Artifact& artifact, const StepContext& context) {
  if (context.run.options.skip_smoke_test)
    return {smoke_check, model::CheckResult::skipped, "--no-smoke-test"};
  const Plan& plan = artifact.plan;
  const bool has_imports = !plan.recipe().test.imports.empty();
  std::vector<verify::TestedWheel> wheels = wheels_to_test(artifact, context);
  for (verify::TestedWheel& wheel : wheels) verify::list_binaries(wheel, plan.target().python());
  // A metapackage is such a wheel, and it requires others that are yet to be built.
  if (!has_imports && wheels.back().binaries.empty())
    return {smoke_check, model::CheckResult::skipped, "the wheel names no `test.imports`, and has no binary"};
  context.log.begin("smoke test");
  TestTask task;
  try {
    task = prepare_test(wheels, artifact, context);
  } catch (const agent::Failure& failure) {
    // The requirements may be on an index that only the wheel's users have.
    if (has_imports || failure.cause() != agent::Cause::packages) throw;
    const std::string why = fmt::format("its requirements could not be installed: {}", failure.what());
    context.log.warn("the wheel was not tested, since " + why);
    return {smoke_check, model::CheckResult::unverified, why};
  }
  return import_and_load(plan, wheels, task, context);
}

}  // namespace

Artifact smoke_test(Artifact artifact, const StepContext& context) {
  if (artifact.is_wheel()) artifact.manifest.checks.push_back(run_smoke_test(artifact, context));
  return artifact;
}

}  // namespace tebuild::pipeline::steps
