#include <algorithm>
#include <array>

#include "tebuild/agent/failure.hpp"
#include "tebuild/pipeline/here.hpp"

namespace tebuild::pipeline::steps {
namespace {

using Checks = std::vector<model::Check>;

Checks run_tests(Artifact artifact, const StepContext& context) {
  constexpr std::array tests = {
      smoke_test,    // installs and imports it
      test_command,  // runs `test.command`
      gpu_test,      // gives its GPU code to the driver, and runs `test.gpu_command`
  };
  artifact.manifest.checks.clear();
  for (const auto test : tests) artifact = test(std::move(artifact), context);
  return artifact.manifest.checks;
}

/// The same wheel, with the Python and the framework of another tuple.
Artifact on_tuple(const Artifact& built, const Plan& plan, const StepContext& context) {
  Artifact artifact = built;
  artifact.plan = plan;
  // Such a run installs nothing, unless a GPU test is left.
  if (!context.run.options.skip_smoke_test || !plan.recipe().test.gpu_command.empty())
    artifact = prepare_image(std::move(artifact), context);
  for (const char* name : {"package", "version", "platform_tag"})
    artifact.plan.names()[name] = built.plan.names().at(name);
  return artifact;
}

/// `plan` is null for the tuple that the wheel was built on.
void test_tuple(Artifact& built, const Plan* plan, const StepContext& context) {
  const std::string tuple = model::shared_values((plan == nullptr ? built.plan : *plan).target());
  Checks& all = built.manifest.checks;
  const std::string obstacle =
      context.run.options.here ? obstacle_here((plan == nullptr ? built.plan : *plan).target()) : "";
  if (!obstacle.empty())
    return all.push_back({"smoke-test", model::CheckResult::skipped, tuple + ": " + obstacle});
  try {
    context.log.progress("testing on " + tuple);
    for (model::Check& check :
         run_tests(plan == nullptr ? built : on_tuple(built, *plan, context), context)) {
      const auto is_same = [&](const model::Check& other) {
        return other.name == check.name && other.detail == check.detail;
      };
      // What is skipped is mostly skipped for every tuple, and is then recorded once.
      if (check.result != model::CheckResult::skipped) check.detail = tuple + ": " + check.detail;
      if (std::ranges::none_of(all, is_same)) all.push_back(std::move(check));
    }
  } catch (const agent::Failure& failure) {
    throw failure.reworded("on " + tuple + ": " + failure.what(), failure.remedy());
  }
}

}  // namespace

Artifact test_each_tuple(Artifact artifact, const StepContext& context) {
  if (artifact.plan.target().served.empty()) {
    std::ranges::move(run_tests(artifact, context), std::back_inserter(artifact.manifest.checks));
    return artifact;
  }
  test_tuple(artifact, nullptr, context);
  for (const Plan& plan : context.planned.served) test_tuple(artifact, &plan, context);
  return artifact;
}

}  // namespace tebuild::pipeline::steps
