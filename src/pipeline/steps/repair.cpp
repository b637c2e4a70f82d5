#include "tebuild/pipeline/build_task.hpp"
#include "tebuild/repair/linkage.hpp"
#include "tebuild/repair/row.hpp"
#include "tebuild/wheel/metadata.hpp"

namespace tebuild::pipeline::steps {
namespace {

constexpr const char* debug_archive_name = "debug.tar.xz";

agent::RepairRequest repair_request(const Artifact& artifact, const StepContext& context) {
  using environment::PartRole;
  const Plan& plan = artifact.plan;
  const repair::Row row = row_of(artifact);
  const wheel::Archive archive(artifact.file);
  archive.read_record();  // The agent rewrites RECORD, and relies on its being sound.
  const wheel::Scan scan = wheel::scan_wheel(archive, {.exports = true});
  return {.file = artifact.file.filename(),
          .tools = plan.packages.path_of(PartRole::repair),
          .packages = plan.packages.path_of(PartRole::repair_packages),
          .binaries = repair::binaries_to_repair(row, plan.image_inputs.arch, scan),
          .relink = row.shipping().bundle.enabled || row.shipping().takes_cuda_from_pip(),
          .bundle = row.shipping().bundle.enabled,
          .policy = repair::library_policy(row, scan, wheels_of(context.needs)),
          .libraries = plan.packages.path_of(PartRole::libraries),
          .package = plan.recipe().package.empty() ? "" : plan.names().at("package"),
          .debug_archive = row.shipping().debug_symbols ? debug_archive_name : ""};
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
  if (const fs::path archive = sandbox.output / debug_archive_name; fs::exists(archive)) {
    artifact.debug_symbols = archive;
  } else if (artifact.plan.recipe().shipping.debug_symbols) {
    context.log.warn(
        "there are no debug symbols to keep: the project has stripped its binaries itself, or has none");
  }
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
