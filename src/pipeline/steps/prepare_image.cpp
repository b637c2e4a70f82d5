#include "tebuild/pipeline/here.hpp"

namespace tebuild::pipeline::steps {
namespace {

environment::BuilderImage install_planned_image(Plan& plan, const StepContext& context) {
  try {
    return install_image(plan.image_inputs, plan.packages, context.host, context.log);
  } catch (const agent::Failure& failure) {
    const environment::Part* libraries = plan.packages.find(environment::PartRole::libraries);
    if (libraries == nullptr || failure.cause() != agent::Cause::packages ||
        !contains(failure.what(), join(libraries->specs, ", ")))
      throw;
    throw failure.reworded(failure.what(),
                           "check the names and versions in `libraries`; if one needs a glibc after " +
                               libraries->glibc + ", raise `manylinux`");
  }
}

void prepare_on_engine(Artifact& artifact, const StepContext& context) {
  Plan& plan = artifact.plan;
  context.log.begin("image");
  // Now, so that other rows can start while this one installs.
  context.sharing.rows_at_once(context.host.machine(context.log));
  if (!plan.image_inputs.own_image().empty() && !plan.image_inputs.survey) {
    plan.image_inputs.survey = survey_image(plan.image_inputs, plan.packages, context.host, context.log);
    plan = make_plan(plan.inputs, plan.image_inputs);
    if (context.run.options.only_tests) plan = for_testing(std::move(plan));
  }
  require_placeholders(plan);
  artifact.image = install_planned_image(plan, context);
}

}  // namespace

Artifact prepare_image(Artifact artifact, const StepContext& context) {
  (context.run.options.here ? prepare_here : prepare_on_engine)(artifact, context);
  Plan& plan = artifact.plan;
  if (const model::Variables& framework = artifact.image.framework; !framework.empty()) {
    plan.names()[plan.target().framework().placeholders.at("full")] = framework.at("version");
    plan.names()["CXX11_ABI"] = uppercase(framework.at("cxx11_abi"));
  }
  return artifact;
}

}  // namespace tebuild::pipeline::steps
