#include "tebuild/base/secrets.hpp"
#include "tebuild/pipeline/test_task.hpp"

namespace tebuild::pipeline::steps {
namespace {

constexpr const char* command_check = "test-command";

model::Check run_project_tests(const Artifact& artifact, const StepContext& context) {
  if (!artifact.is_wheel()) return {command_check, model::CheckResult::skipped, "an sdist is not installed"};
  if (context.run.options.skip_smoke_test)
    return {command_check, model::CheckResult::skipped, "--no-smoke-test"};
  const Plan& plan = artifact.plan;
  context.log.begin("test command");
  TestTask task = prepare_test(wheels_to_test(artifact, context), artifact, context);
  task.request.project_tests = model::expand_all(plan.recipe().test.commands, plan.names());
  task.request.directory = plan.directory;
  task.sandbox.source = context.run.source_archive(*context.planned.source, context.log);
  context.host.runner().run(task.request, task.sandbox, context.log);
  Strings shown;
  for (const Strings& command : task.request.project_tests)
    shown.push_back(hide_passwords(shell_words(command)));
  return {command_check, model::CheckResult::passed, "passed without a GPU: " + join(shown, "; ")};
}

}  // namespace

Artifact test_command(Artifact artifact, const StepContext& context) {
  if (!artifact.plan.recipe().test.commands.empty())
    artifact.manifest.checks.push_back(run_project_tests(artifact, context));
  return artifact;
}

}  // namespace tebuild::pipeline::steps
