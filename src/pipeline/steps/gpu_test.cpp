#include "tebuild/pipeline/test_task.hpp"

namespace tebuild::pipeline::steps {
namespace {

model::Check run_on_gpu(const Artifact& artifact, const StepContext& context) {
  const Plan& plan = artifact.plan;
  const GpuTest when = context.run.options.gpu_test;
  const auto skipped = [](const char* why) {
    return model::Check{"gpu-test", model::CheckResult::skipped, why};
  };
  if (plan.recipe().test.gpu_command.empty()) return skipped("the wheel names no `test.gpu_command`");
  if (plan.inputs.rehearsal) return skipped("a rehearsal has no kernels to run");
  if (when == GpuTest::never) return skipped("--gpu-test never");
  if (plan.image_inputs.method != model::Method::native)
    return skipped("an emulated Python cannot use a GPU");
  context.log.begin("GPU test");
  if (when == GpuTest::automatic && !context.host.has_gpu(context.log)) {
    context.log.end_with("skipped");
    return skipped("the engine's machine has no GPU, or needs NVIDIA's Container Toolkit");
  }
  TestTask task = prepare_test(wheels_to_test(artifact, context), artifact, context);
  task.request.command = model::expand_all(plan.recipe().test.gpu_command, plan.names());
  task.sandbox.container.gpus = true;
  context.host.runner().run(task.request, task.sandbox, context.log);
  return {"gpu-test", model::CheckResult::passed, shell_words(task.request.command)};
}

}  // namespace

Artifact gpu_test(Artifact artifact, const StepContext& context) {
  const Plan& plan = artifact.plan;
  const bool concerns_gpus =
      plan.packages.find(environment::PartRole::cuda) != nullptr || !plan.recipe().test.gpu_command.empty();
  if (artifact.is_wheel() && concerns_gpus) artifact.manifest.checks.push_back(run_on_gpu(artifact, context));
  return artifact;
}

}  // namespace tebuild::pipeline::steps
