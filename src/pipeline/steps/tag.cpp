#include "tebuild/model/names.hpp"
#include "tebuild/model/nightly.hpp"
#include "tebuild/model/templates.hpp"
#include "tebuild/packaging/wheel_name.hpp"
#include "tebuild/pipeline/dev_version.hpp"
#include "tebuild/pipeline/steps.hpp"
#include "tebuild/verify/verify.hpp"
#include "tebuild/wheel/python.hpp"
#include "tebuild/wheel/variant.hpp"

namespace tebuild::pipeline::steps {
namespace {

wheel::TagChange change_for(wheel::TagChange change, const model::Recipe& recipe,
                            const packaging::WheelName& built, const model::Variables& names) {
  // `verify` follows, and knows the wheels that an extension needs.
  change.checks_binaries = change.platform_tag.empty() || recipe.kind == model::WheelKind::core;
  change.waived = recipe.waive;
  if (packaging::normalize_name(names.at("package")) != packaging::normalize_name(built.name))
    change.name = names.at("package");
  if (!recipe.local_version.empty()) change.local_version = model::expand(recipe.local_version, names);
  if (recipe.kind == model::WheelKind::core) {
    change.python_tag = "py3";
    change.abi_tag = "none";
    if (change.platform_tag.empty()) change.platform_tag = "auto";
    change.oldest_manylinux = recipe.manylinux;
  }
  return change;
}

/// A backend tags a wheel for one Python unless it is told otherwise, even if its modules are all abi3.
/// `verify` says why a wheel that keeps such a tag cannot be shared.
void tag_for_sharing(const Artifact& artifact, const packaging::WheelName& built, wheel::TagChange& change) {
  const model::Target& target = artifact.plan.target();
  if (target.served.empty() || !contains(target.recipe->shared_by, "python")) return;
  if (target.shares_python()) {
    if (!built.abi_tag.starts_with("cp")) return;
    const wheel::Scan scan = wheel::scan_wheel(wheel::Archive(artifact.file), {.exports = true});
    if (wheel::module_for_one_python(scan) == nullptr) change.abi_tag = "abi3";
  } else if (built.abi_tag == "none") {
    // The row of a free-threaded Python must not take the name of the wheel that the others share.
    change.python_tag = artifact.plan.names().at("python_tag");
    change.abi_tag = artifact.plan.names().at("abi_tag");
  }
}

void tag_as_variant(const Plan& plan, const StepContext& context, wheel::TagChange& change) {
  const std::string label = model::variant_label(plan.inputs.project, plan.target());
  if (label.empty()) return;
  change.variant = label;
  change.sm = plan.target().sm();
  for (const Outcome& need : context.needs) {
    if (need.target.is_core() && need.file.extension() == ".whl") change.cores.push_back(need.file);
  }
}

/// The backend was asked for its version before it compiled, but a hook may have changed that since.
void settle_version(const std::string& own, const StepContext& context, model::Variables& names) {
  const std::string dev = model::dev_number(context.planned.plan.inputs.project, context.planned.target);
  const std::string built = model::with_dev_number(own, dev);
  const std::string expected = model::with_dev_number(context.run.options.expected_version, dev);
  if (!expected.empty() && std::is_neq(packaging::compare_versions(built, expected))) {
    throw agent::Failure(agent::Cause::input,
                         fmt::format("the finished file is version {}, not {}", built, expected),
                         "keep `after_build` from changing the version, or change --expect-version");
  }
  names["version"] = built;
}

}  // namespace

Artifact tag(Artifact artifact, const StepContext& context) {
  const model::Recipe& recipe = artifact.plan.recipe();
  model::Variables& names = artifact.plan.names();
  if (!artifact.is_wheel()) {
    const std::string stem = replace_all(artifact.file.filename().string(), ".tar.gz", "");
    names["package"] = stem.substr(0, stem.rfind('-'));
    settle_version(stem.substr(stem.rfind('-') + 1), context, names);
    return artifact;
  }
  context.log.begin("tag");
  const packaging::WheelName built = packaging::parse_wheel_name(artifact.file.filename().string());
  settle_version(built.version, context, names);
  if (recipe.package.empty()) names["package"] = built.name;
  wheel::TagChange change = change_for(artifact.retagging, recipe, built, names);
  tag_for_sharing(artifact, built, change);
  tag_as_variant(artifact.plan, context, change);
  give_dev_version(artifact, context.needs, change);
  if (!change.abi_tag.empty() || !change.name.empty() || change.local_version || change.requirements ||
      !change.platform_tag.empty() || change.variant || !change.dev_number.empty()) {
    fs::create_directories(context.scratch / "tagged");
    artifact.file = verify::checked_tag(artifact.file, change, context.scratch / "tagged");
  }
  if (change.variant) artifact.manifest.variant = wheel::properties_of(wheel::Archive(artifact.file));
  names["platform_tag"] = packaging::parse_wheel_name(artifact.file.filename().string()).platform_tag;
  return artifact;
}

}  // namespace tebuild::pipeline::steps
