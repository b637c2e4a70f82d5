#include <fmt/core.h>

#include "tebuild/environment/obstacles.hpp"
#include "tebuild/packaging/requirement.hpp"
#include "tebuild/pipeline/row_fixes.hpp"
#include "tebuild/pipeline/steps.hpp"

namespace tebuild::pipeline::steps {

/// An image's own copy of a library cannot be replaced, and a lock may lack the one that is asked for.
Artifact check_libraries(Artifact artifact, const StepContext& context) {
  const Plan& plan = artifact.plan;
  Strings versions;
  for (const std::string& entry : expand_known(plan.recipe().cuda_components, plan.names())) {
    const environment::ComponentEntry wanted = environment::parse_component(entry);
    const std::optional<ChosenLibrary> library = chosen_library(artifact, wanted.name);
    if (!library) continue;
    versions.push_back(wanted.name + " " + library->version);
    if (!library->replaces.empty()) {
      context.log.report({.rule = "newer-library",
                          .message = fmt::format("`cuda_components` asks for {} {}, and {}", wanted.name,
                                                 library->version, library->replaces)});
    }
    const auto range = packaging::parse_requirement(wanted.name + wanted.version);
    const auto version = packaging::parse_version(library->version);
    if (library->brought_by.empty() || !range || !version) continue;
    // An image's headers give only the first three numbers of a version.
    if (range->allows(*version) || wanted.version.starts_with("==" + library->version + ".")) continue;
    throw agent::Failure(agent::Cause::input,
                         fmt::format("`cuda_components` asks for {}{}, but {} brings {} {}", wanted.name,
                                     wanted.version, library->brought_by, wanted.name, library->version),
                         library->is_in_image
                             ? "remove that version, or use an image that has it"
                             : "run `tebuild lock` again, so that the lock has that version");
  }
  if (!versions.empty()) context.log.progress("compiling against " + join(versions, ", "));
  return artifact;
}

}  // namespace tebuild::pipeline::steps
