#include <algorithm>

#include "tebuild/pipeline/build_task.hpp"
#include "tebuild/repair/linkage.hpp"
#include "tebuild/repair/row.hpp"
#include "tebuild/wheel/metadata.hpp"

namespace tebuild::pipeline::steps {
namespace {

agent::RepairRequest repair_request(const Artifact& artifact, const StepContext& context) {
  using environment::PartRole;
  const Plan& plan = artifact.plan;
  const repair::Row row = row_of(artifact);
  const wheel::Archive archive(artifact.file);
  archive.read_record();  // The agent rewrites RECORD, and relies on its being sound.
  const wheel::Scan scan = wheel::scan_wheel(archive, {.exports = true});
  const model::Variables of_needed_wheels = repair::libraries_in(wheels_of(context.needs));
  repair::BinaryEdits edits = repair::binary_edits(row, plan.image_inputs.arch, scan, of_needed_wheels);
  agent::RepairRequest request{.arch = plan.image_inputs.arch,
                               .file = artifact.file.filename(),
                               .tools = plan.packages.path_of(PartRole::repair),
                               .packages = plan.packages.path_of(PartRole::repair_packages),
                               .commands = std::move(edits.commands),
                               .bundle = row.shipping().bundle.enabled &&
                                         std::ranges::any_of(scan.binaries,
                                                             [&](const wheel::Binary& one) {
                                                               return one.elf.is_loadable() &&
                                                                      one.elf.machine ==
                                                                          name_of(plan.image_inputs.arch);
                                                             }),
                               .exclude = repair::unbundled_libraries(row),
                               .search = std::move(edits.dropped_folders),
                               .package = plan.recipe().package.empty() ? "" : plan.names().at("package")};
  for (const auto& [name, folder] : of_needed_wheels) request.exclude.push_back(name);
  if (const std::string part = plan.packages.path_of(PartRole::libraries); !part.empty())
    request.search.push_back(part + "/lib");
  return request;
}

/// Runs in the build's container, since only that has the libraries that the wheel was linked with.
void repair_binaries(Artifact& artifact, const StepContext& context) {
  const agent::Sandbox sandbox{.output = context.scratch / "repaired",
                               .kept = std::move(artifact.build_container)};
  const sys::Stopwatch stopwatch;
  const agent::RepairResult result =
      context.host.runner().run(repair_request(artifact, context), sandbox, context.log);
  fs::rename(sandbox.output / "dist" / artifact.file.filename(), artifact.file);
  artifact.manifest.usage["repair_binaries_seconds"] = fmt::format("{:.2f}", stopwatch.seconds());
  if (!result.bundled.empty()) context.log.progress("bundled " + join(result.bundled, ", "));
  for (const std::string& library : result.without_licence)
    context.log.report({.rule = "bundled-licence",
                        .message = library + " was bundled, and no licence was found for it",
                        .fix = "see that the wheel has one"});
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
  if (artifact.build_container) repair_binaries(artifact, context);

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
