#include "tebuild/base/secrets.hpp"
#include "tebuild/base/version.hpp"
#include "tebuild/model/names.hpp"
#include "tebuild/model/recipe_keys.hpp"
#include "tebuild/pipeline/build_task.hpp"
#include "tebuild/pipeline/inputs.hpp"
#include "tebuild/pipeline/test_task.hpp"
#include "tebuild/wheel/kernels.hpp"

namespace tebuild::pipeline::steps {
namespace {

void record_file(const Artifact& artifact, model::Manifest& manifest) {
  const Plan& plan = artifact.plan;
  manifest.id = plan.target().id;
  manifest.wheel = plan.recipe().name;
  manifest.row = plan.target().values.variables();
  manifest.serves = model::served_tuples(plan.target());
  manifest.names = plan.names();
  manifest.package = plan.names().at("package");
  manifest.version = plan.names().at("version");
  manifest.file = artifact.file.filename().string();
  manifest.asset = asset_of(artifact);
  manifest.rehearsal = plan.inputs.rehearsal;
  if (manifest.rehearsal) manifest.file += model::rehearsal_suffix;
  manifest.sha256 = sys::sha256_of_file(artifact.file);
  manifest.size = fs::file_size(artifact.file);
  if (artifact.is_wheel()) manifest.gpus = wheel::supported_gpus(artifact.file);
  if (artifact.debug_symbols.empty() || manifest.rehearsal) return;
  manifest.debug_symbols = {model::debug_symbols_name(manifest.asset),
                            sys::sha256_of_file(artifact.debug_symbols),
                            fs::file_size(artifact.debug_symbols)};
}

void record_inputs(const Artifact& artifact, const StepContext& context, model::Manifest& manifest) {
  const Plan& plan = artifact.plan;
  manifest.method = plan.image_inputs.method;
  manifest.recipe = model::recipe_digest(plan.recipe());
  manifest.source = context.planned.source->record();
  manifest.set_record(used_inputs(artifact, context));
  manifest.findings = context.log.findings();
  manifest.images = {{"base", foundation(plan.image_inputs, context.host, context.log).id},
                     {"builder", artifact.image.name}};
  for (const auto& [name, part] : artifact.image.parts) manifest.images[name] = join(part.packages, " ");
  manifest.tools.insert({{"tebuild", tebuild_version()}, {"engine", context.host.engine().description()}});
  if (!artifact.image.framework.empty())
    manifest.tools[plan.target().framework().name] = artifact.image.framework.at("version");
}

}  // namespace

Artifact fill_manifest(Artifact artifact, const StepContext& context) {
  context.log.end();
  model::Manifest& manifest = artifact.manifest;
  record_file(artifact, manifest);
  record_inputs(artifact, context, manifest);
  if (used_a_driver(manifest.checks))
    manifest.tests = {
        {.sha256 = manifest.sha256, .passed = true, .gpu = gpu_for(artifact.plan, context.run.options)}};
  manifest.usage.insert(context.log.timings().begin(), context.log.timings().end());
  // Not `redact`: a variable that is named like a secret may well contain the package's name.
  for (model::Variables* values : {&manifest.row, &manifest.names, &manifest.images}) {
    for (auto& [key, value] : *values) value = hide_passwords(value);
  }
  return artifact;
}

}  // namespace tebuild::pipeline::steps
