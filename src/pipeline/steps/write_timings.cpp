#include "tebuild/pipeline/output.hpp"
#include "tebuild/pipeline/steps.hpp"
#include "tebuild/pipeline/timings_page.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::pipeline::steps {

Artifact write_timings(Artifact artifact, const StepContext& context) {
  if (!context.run.options.timings || context.folder.empty()) return artifact;
  context.log.end();
  const std::string& id = context.planned.target.id;
  sys::write_file(context.folder / model::timings_file_name,
                  timings_page({id, context.log.timings(), artifact.compiles, artifact.costs,
                                !artifact.plan.recipe().precompile.empty()}));
  return artifact;
}

}  // namespace tebuild::pipeline::steps
