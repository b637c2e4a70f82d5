#include <fmt/core.h>

#include "tebuild/pipeline/repair_task.hpp"
#include "tebuild/repair/linkage.hpp"
#include "tebuild/repair/requirements.hpp"
#include "tebuild/wheel/metadata.hpp"

namespace tebuild::pipeline::steps {
namespace {

/// The binaries were repaired in the build's container, since only that has the libraries that they need.
void review_binaries(Artifact& artifact, BuildLog& log) {
  const agent::RepairResult& result = artifact.repaired;
  if (!result.missing_library.empty()) {
    throw agent::Failure(
        agent::Cause::check,
        fmt::format("the wheel needs {}, which `bundle` cannot find", printable(result.missing_library)),
        "add its package to `libraries`, or leave it out with `bundle: {exclude: [SONAME]}`");
  }
  if (!result.problem.empty())
    throw agent::Failure(
        agent::Cause::check, printable(result.problem),
        "the log has the details; `bundle`, `cuda_runtime` and `strip` choose what is repaired");
  if (!result.bundled.empty()) log.progress("bundled " + join(result.bundled, ", "));
  for (const std::string& library : result.without_licence)
    log.warn(
        fmt::format("{} was bundled, and no licence was found for it; see that the wheel has one", library));
  artifact.manifest.usage["repair_binaries_seconds"] = fmt::format("{:.2f}", result.seconds);
}

Strings requirements_for(const repair::Row& row, const wheel::Metadata& metadata, const wheel::Scan& scan) {
  Strings requirements = repair::repaired_requirements(row, metadata.requires_dist, scan);
  for (const std::string& requirement : requirements) {
    if (const std::optional<std::string> why = repair::contradiction(row, requirement))
      throw agent::Failure(agent::Cause::check, "the wheel's requirement " + *why,
                           "replace it with `requires`");
  }
  return requirements;
}

}  // namespace

Artifact repair(Artifact artifact, const StepContext& context) {
  const model::Shipping& shipping = artifact.plan.recipe().shipping;
  const bool reads_binaries =
      shipping.is_manylinux() || shipping.takes_cuda_from_pip() || shipping.pin_framework;
  if (!reads_binaries && !shipping.repairs_binaries() && shipping.requirements.empty()) return artifact;
  context.log.begin("repair");
  if (shipping.repairs_binaries()) review_binaries(artifact, context.log);

  const wheel::Archive archive(artifact.file);
  const wheel::Scan scan =
      reads_binaries ? wheel::scan_wheel(archive, {.exports = shipping.pin_framework}) : wheel::Scan();
  const wheel::Metadata metadata = wheel::parse_metadata(archive.read_info("METADATA"));
  repair::Row row = row_of(artifact);
  row.names["version"] = metadata.version;
  if (artifact.plan.recipe().package.empty()) row.names["package"] = metadata.name;
  if (Strings requirements = requirements_for(row, metadata, scan); requirements != metadata.requires_dist)
    artifact.retagging.requirements = std::move(requirements);
  if (shipping.is_manylinux())
    artifact.retagging.platform_tag = repair::manylinux_tag(row, artifact.plan.image_inputs.arch, scan);
  return artifact;
}

}  // namespace tebuild::pipeline::steps
