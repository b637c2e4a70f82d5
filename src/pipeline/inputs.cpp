#include "tebuild/pipeline/inputs.hpp"

#include "tebuild/base/embedded.hpp"
#include "tebuild/base/secrets.hpp"
#include "tebuild/base/sha256.hpp"
#include "tebuild/base/version.hpp"
#include "tebuild/model/recipe_keys.hpp"
#include "tebuild/pipeline/downloads.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/process.hpp"

namespace tebuild::pipeline {
namespace {

using model::Input;

/// Builds of one version may differ in their agent and in their table of packages.
const std::string& digest_of_tebuild() {
  static const std::string digest = [] {
    Sha256 hash;
    for (const EmbeddedFile& file : embedded_files())
      hash.update(file.path.starts_with("docker/") || file.path == "data/toolkit.json" ? file.text : "");
    return tebuild_version() + to_hex(hash.finish());
  }();
  return digest;
}

model::Variables builder_inputs(const StepContext& context) {
  const PlannedTarget& planned = context.planned;
  const Plan& plan = planned.plan;
  const BuildOptions& options = context.run.options;
  const agent::Json inputs = {
      {"tebuild", digest_of_tebuild()},
      {"the base image", foundation(plan.image_inputs, context.host, context.log).id},
      {"the method or the arch", {plan.image_inputs.method, plan.image_inputs.arch}},
      {"the version", {options.expected_version, plan.inputs.version, planned.source->is_sdist}},
      {"SOURCE_DATE_EPOCH", sys::environment("SOURCE_DATE_EPOCH")},
      {"the choice of tests", {options.skip_smoke_test, planned.is_rehearsal()}},
      {"the engine's arguments", hide_passwords(shell_words(options.engines.run_arguments))},
      {"`pypi.file_limit`", planned.is_rehearsal() ? plan.inputs.pypi_file_limit.value_or(0) : 0},
      {"the recipe that proves it", planned.proof ? recipe_digest(*planned.proof->target.recipe) : ""}};
  model::Variables digests;
  for (const auto& [name, value] : inputs.items()) digests[name] = agent::short_digest(value);
  if (!options.release_tag.empty()) digests[model::missing_option_input] = options.release_tag;
  return digests;
}

/// Which versions an unpinned part gets is known only to the engine, so its request stands for them.
void add_requests(const Plan& plan, const std::string& whose, model::Variables& requests) {
  for (const environment::Layer& layer : plan.packages.layers)
    requests["Debian's " + layer.name + whose] = agent::short_digest(layer.wanted());
  for (const environment::Part& part : plan.packages.parts) {
    requests[part.name() + whose] = part.key;
    if (part.pins.empty()) requests["the unpinned " + part.name() + whose] = agent::short_digest(part.path);
  }
}

}  // namespace

model::Record portable_inputs(const PlannedTarget& planned, const std::vector<Outcome>& needs,
                              const model::Record& earlier) {
  const environment::ImageInputs& image = planned.plan.image_inputs;
  model::Record record = record_of(planned.plan.inputs.project, planned.target);
  record[Input::source] = {{"digest", planned.source->digest}};
  // The files of its patches may have changed since the run read them.
  if (!planned.source->patches.empty())
    record[Input::settings]["patches"] = model::patches_digest(planned.source->patches);
  record[Input::indexes] = {{model::package_index_input, image.indexes}};
  record[Input::packages] = image.lock->packages_for(earlier);
  record[Input::cores] = record[Input::companions] = {};
  for (const Outcome& need : needs) {
    if (need.file.empty()) continue;  // a slice does without a core
    record[need.target.is_companion() ? Input::companions : Input::cores][need.target.id] =
        need.manifest ? need.manifest->sha256 : sys::sha256_of_file(need.file);
    record[Input::cores].merge(prebuilt_input(planned.plan.inputs.project, need.target));
  }
  return record;
}

model::Record asked_inputs(const StepContext& context, const model::Record& earlier) {
  const PlannedTarget& planned = context.planned;
  model::Record record = portable_inputs(planned, context.needs, earlier);
  record[Input::source]["history"] = planned.source->history;
  record[Input::builder] = builder_inputs(context);
  add_requests(planned.plan, "", record[Input::requests]);
  for (const Plan& served : planned.served)
    add_requests(served, " of " + shared_values(served.target()), record[Input::requests]);
  return record;
}

model::Record used_inputs(const Artifact& artifact, const StepContext& context) {
  const environment::ImageInputs& image = artifact.plan.image_inputs;
  model::Record record = asked_inputs(context, {});
  if (!context.run.options.source.empty()) record[Input::builder][model::source_option_input] = "given";
  if (!artifact.plan.recipe().downloads.empty()) record[Input::downloads] = recorded_downloads(artifact.plan);
  model::Variables& packages = record[Input::packages];
  for (const Plan& served : context.planned.served) {
    for (const environment::Part& part : served.packages.parts)
      packages[part.key] = model::packages_text(part.pins);
  }
  for (const environment::Part& part : artifact.plan.packages.parts)
    packages[part.key] = packages[part.key_in_lock] =
        model::packages_text(artifact.image.parts.at(part.name()).packages);
  for (const environment::Layer& layer : artifact.plan.packages.layers)
    packages[layer.key] = model::packages_text(layer.pins);
  if (image.own_image().empty()) {
    packages[environment::base_image_key(image.container_arch())] =
        model::lookup_in(image.lock->base_images)(name_of(image.container_arch())).value_or("");
  }
  return record;
}

}  // namespace tebuild::pipeline
