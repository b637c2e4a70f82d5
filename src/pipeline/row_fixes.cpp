#include "tebuild/pipeline/row_fixes.hpp"

#include <fmt/core.h>

#include "tebuild/environment/toolkit.hpp"
#include "tebuild/packaging/requirement.hpp"
#include "tebuild/pipeline/build_task.hpp"

namespace tebuild::pipeline {
namespace {

std::string version_among(const Strings& pins, const std::string& component) {
  for (const std::string& pin : pins) {
    const std::string name = packaging::requirement_name(pin);
    if (matches_any({"nvidia_" + component, "nvidia_" + component + "_cu[0-9]*"}, name))
      return pin.substr(pin.rfind('=') + 1);
  }
  return "";
}

/// Says where the version of a library comes from, and how to get a newer one.
std::string fix_for_library(const std::string& component, const Artifact& artifact) {
  const std::optional<ChosenLibrary> library = chosen_library(artifact, component);
  if (!library) return "";
  const bool takes_version = !environment::toolkit().components.at(component).package.empty();
  if (!library->brought_by.empty()) {
    return fmt::format(
        "this row is compiled against {} {}, which {} brings; if the code needs a newer one, {}", component,
        library->version, library->brought_by,
        takes_version && !library->is_in_image
            ? fmt::format("write {}>=VERSION in `cuda_components`", component)
            : "use a row that has it");
  }
  Strings users;
  for (const environment::FrameworkRow& user : artifact.plan.image_inputs.users)
    users.push_back(user.target.framework().name + " " + user.target.framework_version());
  if (users.empty()) return "";
  return fmt::format(
      "this core is compiled against {0} {1}: unless `cuda_components` excludes it, a core is capped at the "
      "{0} that {2} brings. If the code needs a newer one, {3}",
      component, library->version, join(users, " and "),
      takes_version ? fmt::format("write {}>=VERSION there", component)
                    : "remove the tuples of older versions");
}

std::string advice_for(const agent::Failure& failure, const Plan& plan) {
  return advice_among(corrections_for({failure.cause(), failure.what(), failure.excerpt},
                                      failure.observed ? *failure.observed : agent::Observations(),
                                      builder_facts(plan)));
}

}  // namespace

agent::BuilderFacts builder_facts(const Plan& plan) {
  return {.kind = plan.recipe().kind,
          .has_old_glibc = plan.packages.find(environment::PartRole::compiler) != nullptr &&
                           plan.image_inputs.own_image().empty(),
          .sm = plan.target().sm()};
}

std::optional<ChosenLibrary> chosen_library(const Artifact& artifact, const std::string& component) {
  const Plan& plan = artifact.plan;
  if (const auto& survey = plan.image_inputs.survey; survey && survey->library_versions.contains(component))
    return ChosenLibrary{survey->library_versions.at(component), "the row's image", true};
  const repair::Row row = row_of(artifact);
  const std::string own = version_among(row.cuda_pins, component);
  const std::string brought = version_among(row.framework_pins, component);
  if (brought.empty()) return own.empty() ? std::nullopt : std::optional(ChosenLibrary{own});
  const std::string framework = plan.target().framework().name + " " + plan.target().framework_version();
  if (own.empty() || own == brought) return ChosenLibrary{brought, framework};
  return ChosenLibrary{.version = own, .replaces = framework + " brings " + brought};
}

agent::Failure with_fix_for_row(const agent::Failure& failure, const Artifact& artifact) {
  if (failure.cause() != agent::Cause::build && failure.cause() != agent::Cause::compiler) return failure;
  if (failure.has_own_fix) return failure;
  std::string fix = advice_for(failure, artifact.plan);
  // A compiler's first message may not name the library, but the code that it quotes does.
  const std::string error =
      lowercase(failure.what() + (failure.cause() == agent::Cause::compiler ? failure.excerpt : ""));
  for (const char* component : {"nccl", "cudnn", "cublas"}) {
    if (fix.empty() && contains(error, component)) fix = fix_for_library(component, artifact);
  }
  return failure.reworded(failure.what(), fix);
}

void add_observations(Error& error, const std::shared_ptr<const agent::Observations>& observed,
                      const Plan& plan) {
  auto* failure = dynamic_cast<agent::Failure*>(&error);
  if (failure == nullptr || failure->observed || !observed) return;
  failure->observed = observed;
  const bool is_of_wheel = is_of_built_file(failure->cause()) && !plan.target().is_companion();
  if (const std::string fix = is_of_wheel ? advice_for(*failure, plan) : ""; !fix.empty())
    *failure = failure->reworded(failure->what(), fix);
}

}  // namespace tebuild::pipeline
