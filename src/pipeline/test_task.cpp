#include "tebuild/pipeline/test_task.hpp"

#include "tebuild/environment/choose_packages.hpp"
#include "tebuild/model/placeholders.hpp"
#include "tebuild/pipeline/here.hpp"

namespace tebuild::pipeline {
namespace {

std::vector<environment::Part> parts_for(const std::vector<verify::TestedWheel>& wheels, const Plan& plan,
                                         const std::vector<Outcome>& needs, TestPackages packages) {
  environment::TestNeeds wanted{.for_tests = model::expand_all(plan.recipe().test.requirements, plan.names()),
                                .as_users_have_it = packages == TestPackages::of_users};
  for (const verify::TestedWheel& wheel : wheels) {
    wanted.provided.push_back(wheel.package);
    wanted.requirements.insert(wanted.requirements.end(), wheel.requirements.begin(),
                               wheel.requirements.end());
  }
  for (const Outcome& need : needs) {
    for (const model::Template& component : need.target.recipe->cuda_components) {
      if (const auto entry = component.try_expand(model::lookup_in(plan.inputs.project, need.target)))
        wanted.cuda_components.push_back(*entry);
    }
  }
  return test_parts(plan.image_inputs, plan.packages, wanted);
}

void install_on_engine(const std::vector<verify::TestedWheel>& wheels,
                       const std::vector<environment::Part>& wanted, const Artifact& artifact,
                       const StepContext& context, TestTask& task) {
  const Plan& plan = artifact.plan;
  const environment::ImageInputs& inputs = plan.image_inputs;
  std::vector<environment::Part> parts = wanted;
  install_parts(parts, inputs, plan.packages, context.host, context.log);

  // The bare base image, unless the row's own image is where its Python or framework comes from.
  const bool in_own_image = !inputs.own_image().empty();
  const model::Arch arch = in_own_image ? inputs.arch : inputs.engine_arch;
  task.sandbox = {.container = {.image = in_own_image ? artifact.image.name
                                                      : context.host.images().base(arch, context.log).id,
                                .arch = arch,
                                .mounts = {environment::packages_mount()}},
                  .python = agent_python(inputs, plan.packages, arch)};
  static_cast<agent::TargetPython&>(task.request) = target_python(inputs, plan.packages, arch);
  for (const environment::Part& part : parts) {
    task.request.site.push_back(part.path);
    if (!part.overrides.empty()) task.request.overridden = part.over;
    if (part.role == environment::PartRole::cuda) task.cuda_folders.push_back(part.path);
  }
  std::vector<fs::path> files;
  files.reserve(wheels.size());
  for (const verify::TestedWheel& wheel : wheels) files.push_back(wheel.file);
  context.host.give_wheels(files, task.sandbox, context.log);
}

}  // namespace

std::vector<verify::TestedWheel> wheels_to_test(const Artifact& artifact, const StepContext& context) {
  std::vector<verify::TestedWheel> wheels;
  for (const Outcome& need : context.needs) {
    if (need.file.extension() == ".whl")
      wheels.push_back(
          verify::describe_wheel(need.file, *need.target.recipe, need.result == Result::prebuilt));
  }
  wheels.push_back(verify::describe_wheel(artifact.file, artifact.plan.recipe(), false));
  return wheels;
}

TestTask prepare_test(const std::vector<verify::TestedWheel>& wheels, const Artifact& artifact,
                      const StepContext& context, TestPackages packages) {
  const Plan& plan = artifact.plan;
  const environment::ImageInputs& inputs = plan.image_inputs;
  TestTask task;
  (context.run.options.here ? install_here : install_on_engine)(
      wheels, parts_for(wheels, plan, context.needs, packages), artifact, context, task);
  for (const verify::TestedWheel& wheel : wheels) {
    task.request.wheels.push_back(
        {wheel.file.filename().string(), wheel.package, wheel.version, wheel.libraries});
  }
  if (!artifact.image.framework.empty() || !plan.target().framework_version().empty())
    task.request.framework = plan.target().framework().module;
  task.request.imports = model::expand_all(plan.recipe().test.imports, plan.names());
  // The users of a wheel that was built for an image's own framework have all of that image.
  const bool has_all = (inputs.survey && !inputs.survey->framework.empty()) ||
                       (task.request.is_here && !task.request.image_site.empty());
  task.request.hides_undeclared = packages == TestPackages::of_users && !has_all;
  task.request.has_cuda = plan.packages.find(environment::PartRole::cuda) != nullptr;
  task.request.env = model::expand_all(plan.recipe().test.env, plan.names());
  return task;
}

}  // namespace tebuild::pipeline
