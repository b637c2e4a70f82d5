#include <fmt/core.h>

#include "tebuild/pipeline/steps.hpp"
#include "tebuild/repair/size.hpp"

namespace tebuild::pipeline::steps {

Artifact limit_size(Artifact artifact, const StepContext& context) {
  const model::Shipping& shipping = artifact.plan.recipe().shipping;
  const std::uint64_t size = fs::file_size(artifact.file);
  if (shipping.max_size.text.empty() || size <= shipping.max_size.value) return artifact;
  context.log.begin("size check");
  repair::SizeReport report{.fix = "raise `max_size`, or leave files out of the sdist"};
  if (artifact.is_wheel()) {
    const wheel::Archive archive(artifact.file);
    report = repair::explain_size(archive.zip().members(), wheel::scan_wheel(archive, {}), size, shipping);
    context.log.output(report.tables);
  }
  throw agent::Failure(
      agent::Cause::check,
      fmt::format("{} is {} ({} bytes), and `max_size` is {}", artifact.file.filename().string(),
                  human_size(size), size, shipping.max_size.text),
      report.fix, report.tables);
}

}  // namespace tebuild::pipeline::steps
