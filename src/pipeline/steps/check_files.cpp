#include <algorithm>

#include "tebuild/pipeline/steps.hpp"
#include "tebuild/pipeline/verification.hpp"
#include "tebuild/source/source_archive.hpp"
#include "tebuild/verify/missing_files.hpp"

namespace tebuild::pipeline {

void warn_of_missing_files(const Artifact& wheel, const std::vector<Outcome>& needs,
                           const StepContext& context) {
  const model::Target& target = wheel.plan.target();
  const source::Listing& listing = context.planned.source->archive->listing();
  const auto is_core = [](const Outcome& need) { return need.target.is_core(); };
  verify::WheelOrigin origin{.source = listing,
                             .directory = listing.prefix + context.planned.plan.directory,
                             .has_all_gpu_code = !target.is_companion() &&
                                                 target.values.get("cuda") != "cpu" &&
                                                 std::ranges::none_of(needs, is_core)};
  for (const agent::Compile& compile : wheel.compiles) origin.compiled.push_back(compile.source);
  for (const Outcome& need : needs) {
    if (need.file.extension() == ".whl") origin.needs.push_back(need.file);
  }
  wheel::Report report(wheel.file.filename(), wheel.plan.recipe().waive);
  verify::check_missing_files(wheel.file, origin, report);
  log_findings(report.findings(), context.log);
}

Artifact steps::check_files(Artifact artifact, const StepContext& context) {
  // The wheel of an sdist's proof is compared with the source of that sdist instead.
  if (artifact.is_wheel() && !context.planned.serves_proof)
    warn_of_missing_files(artifact, context.needs, context);
  return artifact;
}

}  // namespace tebuild::pipeline
