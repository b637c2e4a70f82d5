#include "tebuild/pipeline/build_task.hpp"

#include "tebuild/environment/toolkit.hpp"

namespace tebuild::pipeline {
namespace {

Strings fitted_among(Strings pins, const Plan& plan) {
  if (plan.image_inputs.users.empty()) return {};
  std::erase_if(pins, [](const std::string& pin) {
    return !matches_any(environment::toolkit().fitted_to_framework, pin.substr(0, pin.find('=')));
  });
  return pins;
}

std::string framework_of_users(const Artifact& artifact) {
  const Plan& plan = artifact.plan;
  if (!plan.image_inputs.users.empty()) return plan.image_inputs.users.front().target.framework().name;
  return plan.target().is_core() && !artifact.image.framework.empty() ? plan.target().framework().name : "";
}

}  // namespace

repair::Row row_of(const Artifact& artifact) {
  const Plan& plan = artifact.plan;
  const auto pins_of = [&](const std::string& part) {
    return artifact.image.parts.contains(part) ? artifact.image.parts.at(part).packages : Strings();
  };
  const model::Variables& framework = artifact.image.framework;
  const bool has_cuda = plan.names().contains("cuda") && plan.names().at("cuda") != "cpu";
  const Strings cuda_pins = pins_of(name_of(environment::PartRole::cuda));
  return {.target = plan.target(),
          .names = plan.names(),
          .cuda = has_cuda ? plan.names().at("cuda") : "",
          // A core's own image may have a framework, but the core serves other versions too.
          .framework_version = framework.empty() || plan.target().is_core() ? "" : framework.at("version"),
          .framework_pins = pins_of(plan.target().framework().name),
          .cuda_pins = cuda_pins,
          .fitted_pins = fitted_among(cuda_pins, plan),
          .framework_of_users = framework_of_users(artifact)};
}

}  // namespace tebuild::pipeline
