#include <fmt/core.h>

#include "tebuild/packaging/version.hpp"
#include "tebuild/pipeline/steps.hpp"

namespace tebuild::pipeline::steps {
namespace {

constexpr const char* sdist_check = "sdist-build";

/// The proof's row, with the finished sdist as its source.
PlannedTarget planned_from(const Artifact& sdist, const StepContext& context) {
  PlannedTarget row = *context.planned.proof;
  row.source = std::make_shared<const source::Snapshot>(
      source::take_sdist(sdist.file, {.exclusions = {.cache = context.run.hosts.cache().path()},
                                      .scratch = context.scratch,
                                      .use_cache = false}));
  PlanInputs inputs = row.plan.inputs;
  inputs.version = sdist.plan.names().at("version");
  inputs.read_pyproject = [folder = row.source->folder](const std::string&) {
    return source::read_pyproject(folder);
  };
  row.plan = make_plan(inputs, row.plan.image_inputs);
  return row;
}

Artifact rehearse_from(const Artifact& sdist, const StepContext& context) {
  const PlannedTarget row = planned_from(sdist, context);
  const fs::path scratch = context.scratch / "proof";
  fs::create_directories(scratch);
  return run_steps({.plan = row.plan},
                   {row, context.proof_needs, context.sharing, context.neighbours, context.run,
                    context.run.hosts.host_for(row.target.arch()), context.log, scratch});
}

model::Check build_from(const Artifact& sdist, const StepContext& context) {
  if (context.run.options.skip_smoke_test)
    return {sdist_check, model::CheckResult::skipped, "--no-smoke-test"};
  if (!context.planned.selected) return {sdist_check, model::CheckResult::skipped, "it was not selected"};
  if (!context.planned.proof)
    return {sdist_check, model::CheckResult::skipped, "the release file builds no wheel of this package"};
  const std::string& id = context.planned.proof->target.id;
  context.log.progress(fmt::format("rehearsing {} from the sdist", id));
  Artifact wheel;
  try {
    wheel = rehearse_from(sdist, context);
  } catch (const agent::Failure& failure) {
    const bool may_lack_a_file = failure.code() == ExitCode::failed &&
                                 failure.cause() != agent::Cause::packages &&
                                 failure.cause() != agent::Cause::timeout;
    throw agent::Failure(
        failure.cause(), fmt::format("{} does not build from this sdist: {}", id, failure.what()),
        may_lack_a_file
            ? "if that row builds from the checkout, add what the sdist lacks to MANIFEST.in or the "
              "backend's list of files; otherwise: " +
                  failure.remedy()
            : failure.remedy(),
        failure.excerpt);
  }
  const std::string& version = sdist.plan.names().at("version");
  if (packaging::public_version(wheel.manifest.version) != packaging::public_version(version)) {
    throw agent::Failure(agent::Cause::check,
                         fmt::format("the sdist is version {}, and builds version {}, which pip refuses",
                                     version, wheel.manifest.version),
                         "put the file that states the version into the sdist");
  }
  std::string detail = fmt::format("{} was rehearsed from it", id);
  for (const model::Check& check : wheel.manifest.checks) {
    if (check.result == model::CheckResult::passed) detail += "; " + check.detail;
  }
  return {sdist_check, model::CheckResult::passed, detail};
}

}  // namespace

Artifact prove_sdist(Artifact artifact, const StepContext& context) {
  if (!artifact.is_wheel()) artifact.manifest.checks.push_back(build_from(artifact, context));
  return artifact;
}

}  // namespace tebuild::pipeline::steps
