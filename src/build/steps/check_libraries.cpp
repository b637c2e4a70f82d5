#include <fmt/core.h>

#include "tebuild/build/row_fixes.hpp"
#include "tebuild/build/steps.hpp"
#include "tebuild/environment/expand.hpp"
#include "tebuild/environment/obstacles.hpp"
#include "tebuild/model/requirement.hpp"

namespace tebuild::build::steps {

/// A framework or an image brings its own copy of a library, and the build then gets no other.
Artifact check_libraries(Artifact artifact, const StepContext& context) {
  const Plan& plan = artifact.plan;
  Strings versions;
  for (const std::string& entry : plan.recipe().cuda_components) {
    const environment::ComponentEntry wanted =
        environment::parse_component(environment::expand_known(entry, plan.names()));
    const std::optional<ChosenLibrary> library = chosen_library(artifact, wanted.name);
    if (!library) continue;
    versions.push_back(wanted.name + " " + library->version);
    const auto range = model::parse_requirement(wanted.name + wanted.version);
    const auto version = model::parse_version(library->version);
    if (library->brought_by.empty() || !range || !version) continue;
    // An image's headers give only the first three numbers of a version.
    if (range->allows(*version) || wanted.version.starts_with("==" + library->version + ".")) continue;
    throw agent::Failure(
        agent::Cause::input,
        fmt::format("`cuda_components` asks for {}{}, but {} brings {} {}, which is the one that it loads",
                    wanted.name, wanted.version, library->brought_by, wanted.name, library->version),
        "remove that version, or use a row that has it; code that needs it can go into a core, which may be "
        "compiled against a newer one");
  }
  if (!versions.empty()) context.log.progress("compiling against " + join(versions, ", "));
  return artifact;
}

}  // namespace tebuild::build::steps
