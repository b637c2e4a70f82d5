#include "tebuild/pipeline/build_task.hpp"
#include "tebuild/repair/row.hpp"

namespace tebuild::pipeline::steps {

Artifact check_shipping(Artifact artifact, const StepContext& /*context*/) {
  const std::vector<repair::Refusal> refusals = repair::find_refusals(row_of(artifact));
  if (!refusals.empty()) throw agent::Failure(agent::Cause::input, refusals[0].message, refusals[0].fix);
  return artifact;
}

}  // namespace tebuild::pipeline::steps
