#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <set>

#include "tebuild/model/wheel_rules.hpp"
#include "tebuild/pipeline/test_task.hpp"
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
  const std::string prefix = std::filesystem::path(task.request.python_program).parent_path().parent_path();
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
  std::set<std::string> warned;
  std::set<std::string> waived;
  for (const Diagnostic& finding : verdict.findings)
    (model::is_waived(finding) ? waived : warned).insert(finding.rule);
  if (!warned.empty()) text += "; warnings: " + join({warned.begin(), warned.end()}, ", ");
  if (!waived.empty()) text += "; waived: " + join({waived.begin(), waived.end()}, ", ");
  return text;
}

std::string with_wheel(const Diagnostic& finding) { return finding.where.file + ": " + finding.message; }

/// Throws if there is an error among the findings, or else if an import failed.
void report_findings(const verify::LoadVerdict& verdict, const std::optional<agent::Failure>& failed_import,
                     BuildLog& log) {
  for (const std::string& binary : verdict.not_loaded) log.output("not loaded: " + printable(binary) + "\n");
  std::string errors;
  for (const Diagnostic& finding : verdict.findings) {
    log.output(as_text(finding));
    if (finding.severity == Severity::warning)
      log.warn(fmt::format("{} [{}]", with_wheel(finding), finding.rule));
    if (finding.severity == Severity::error) errors += as_text(finding);
  }
  const auto first =
      std::find_if(verdict.findings.begin(), verdict.findings.end(),
                   [](const Diagnostic& finding) { return finding.severity == Severity::error; });
  if (first == verdict.findings.end()) {
    if (failed_import) throw agent::Failure(*failed_import);
    return;
  }
  const std::string fix = first->fix.empty() ? "if it need not load, list it in `test.optional`" : first->fix;
  if (!failed_import) throw agent::Failure(agent::Cause::test, with_wheel(*first), fix, errors);
  throw agent::Failure(
      failed_import->cause(), fmt::format("{}; {}", failed_import->what(), with_wheel(*first)),
      failed_import->cause() == agent::Cause::test ? fix : "", failed_import->excerpt + errors);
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
  verify::list_binaries(wheels, plan.target().python());
  // Such as a metapackage, which requires wheels that are yet to be built.
  if (!has_imports && wheels.back().binaries.empty())
    return {smoke_check, model::CheckResult::skipped, "the wheel names no `test.imports`, and has no binary"};
  context.log.begin("smoke test");
  TestTask task;
  try {
    task = prepare_test(wheels, artifact, context);
  } catch (const agent::Failure& failure) {
    // They may be on an index that only the wheel's users have.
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
