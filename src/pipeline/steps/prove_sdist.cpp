#include <fmt/core.h>

#include <optional>

#include "tebuild/packaging/version.hpp"
#include "tebuild/pipeline/steps.hpp"

namespace tebuild::pipeline::steps {
namespace {

constexpr const char* sdist_check = "sdist-build";
constexpr const char* complete_the_sdist =
    "add what the sdist lacks to MANIFEST.in or the backend's list of files";

/// The row as pip would build it: from the finished sdist, and without `before_build`.
PlannedTarget planned_from(const Artifact& sdist, PlannedTarget row, const StepContext& context) {
  row.source = std::make_shared<const source::Snapshot>(
      source::take_sdist(sdist.file, {.exclusions = {.cache = context.run.hosts.cache().path()},
                                      .scratch = context.scratch,
                                      .use_cache = false}));
  model::Recipe recipe = *row.target.recipe;
  recipe.before_build.clear();
  row.target.recipe = row.plan.image_inputs.target.recipe =
      std::make_shared<const model::Recipe>(std::move(recipe));
  PlanInputs inputs = row.plan.inputs;
  inputs.version = sdist.plan.names().at("version");
  inputs.read_pyproject = [folder = row.source->folder](const std::string&) {
    return source::read_pyproject(folder);
  };
  row.plan = make_plan(inputs, row.plan.image_inputs);
  return row;
}

/// The row, with the source that the sdist was made from.
PlannedTarget planned_beside(PlannedTarget row, const StepContext& context) {
  row.source = context.planned.source;
  PlanInputs inputs = context.planned.plan.inputs;
  inputs.rehearsal = true;
  row.plan = make_plan(inputs, row.plan.image_inputs);
  return row;
}

/// `name` is that of its scratch folder.
StepContext context_for(const PlannedTarget& row, const std::vector<Outcome>& needs, const char* name,
                        const StepContext& context) {
  fs::create_directories(context.scratch / name);
  return {row,
          needs,
          context.sharing,
          context.neighbours,
          context.run,
          context.run.hosts.host_for(row.target.arch()),
          context.log,
          context.scratch / name};
}

bool may_lack_a_file(const agent::Failure& failure) {
  return failure.code() == ExitCode::failed && failure.cause() != agent::Cause::packages &&
         failure.cause() != agent::Cause::timeout;
}

Artifact rehearse_row(const Artifact& sdist, const StepContext& context) {
  const std::string& id = context.planned.proof->target.id;
  context.log.progress(fmt::format("rehearsing {} from the sdist", id));
  try {
    const PlannedTarget row = planned_from(sdist, *context.planned.proof, context);
    return run_steps({.plan = row.plan}, context_for(row, context.proof_needs, "proof", context));
  } catch (const agent::Failure& failure) {
    throw failure.reworded(fmt::format("{} does not build from this sdist: {}", id, failure.what()),
                           may_lack_a_file(failure)
                               ? fmt::format("if that row builds from the checkout, {}; otherwise: {}",
                                             complete_the_sdist, failure.remedy())
                               : failure.remedy());
  }
}

/// The project's failure to build, if there is one. Those of the machine are thrown.
std::optional<agent::Failure> failure_to_compile(const PlannedTarget& row, const char* name,
                                                 const StepContext& context) {
  const StepContext inner = context_for(row, context.needs, name, context);
  try {
    compile(prepare_image({.plan = row.plan}, inner), inner);
    return std::nullopt;
  } catch (const agent::Failure& failure) {
    if (failure.code() != ExitCode::failed || failure.cause() == agent::Cause::timeout) throw;
    context.log.end_with("failed");
    return failure;
  }
}

/// No recipe says what this build needs, so a failure is the sdist's only if its source does build.
model::Check improvise(const Artifact& sdist, const StepContext& context) {
  const PlannedTarget& row = *context.planned.improvised_proof;
  context.log.progress("rehearsing a wheel from the sdist");
  const std::optional<agent::Failure> failure =
      failure_to_compile(planned_from(sdist, row, context), "proof", context);
  if (!failure)
    return {sdist_check, model::CheckResult::passed, "a wheel was rehearsed from it, and not tested"};
  const std::shared_ptr<agent::LastContainer> failed = context.log.last_container;
  if (may_lack_a_file(*failure) && !failure_to_compile(planned_beside(row, context), "twin", context)) {
    context.log.last_container = failed;
    throw failure->reworded(
        fmt::format("a wheel builds from the source, and not from this sdist: {}", failure->what()),
        complete_the_sdist);
  }
  const std::string why = fmt::format(
      "the release file builds no wheel of this package, and none builds with the sdist's own settings: {}",
      failure->what());
  context.log.warn("the sdist was not proven, since " + why);
  return {sdist_check, model::CheckResult::unverified, why};
}

model::Check build_from(const Artifact& sdist, const StepContext& context) {
  if (context.run.options.skip_smoke_test)
    return {sdist_check, model::CheckResult::skipped, "--no-smoke-test"};
  if (context.planned.improvised_proof) return improvise(sdist, context);
  if (!context.planned.proof) return {sdist_check, model::CheckResult::skipped, "it was not selected"};
  const std::string& id = context.planned.proof->target.id;
  const Artifact wheel = rehearse_row(sdist, context);
  warn_of_missing_files(wheel, context.proof_needs, context);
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
