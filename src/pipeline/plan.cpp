#include "tebuild/pipeline/plan.hpp"

#include <fmt/core.h>

#include "tebuild/model/nightly.hpp"
#include "tebuild/model/recipe_keys.hpp"
#include "tebuild/packaging/version.hpp"

namespace tebuild::pipeline {
namespace {

void choose_method(Plan& plan) {
  using model::Method;
  environment::ImageInputs& image = plan.image_inputs;
  image.arch = plan.target().arch().value_or(image.engine_arch);
  // `cross` and `emulated` say how to reach a foreign arch, so one file serves runners of both.
  image.method = Method::native;
  if (image.arch == image.engine_arch) return;
  const Method asked = plan.inputs.method.value_or(plan.recipe().method.value_or(Method::cross));
  if (asked == Method::emulated || (asked == Method::cross && image.own_image().empty())) {
    image.method = asked;
    return;
  }
  const char* why =
      asked == Method::native ? "it is to be built natively" : "a row with its own image is not cross-built";
  const std::string fix = fmt::format("pass --remote {}=URL, or --method {}", image.arch,
                                      image.own_image().empty() ? "cross" : "emulated");
  if (!plan.inputs.engine_is_assumed || plan.inputs.method) {
    throw Error(fmt::format("{}: {}, and the engine runs on {}", plan.target().id, why, image.engine_arch),
                fix);
  }
  plan.note =
      fmt::format("{}, so a real run needs an engine for {}; on this machine, {}", why, image.arch, fix);
  image.engine_arch = image.arch;
}

/// The keys of a row, as the engine and the row's own image have them.
model::Tuple found_in_image(const environment::ImageInputs& image) {
  model::Tuple found({{"arch", name_of(image.arch)}});
  if (!image.survey) return found;
  model::Variables framework = image.survey->framework;
  found.set("python", image.target.python());
  if (const std::string& cuda = image.survey->cuda.empty() ? framework["cuda"] : image.survey->cuda;
      !cuda.empty())
    found.set("cuda", cuda);
  if (!framework["version"].empty())
    found.set(image.target.framework().name, packaging::public_version(framework["version"]));
  return found;
}

void choose_names(Plan& plan) {
  model::Variables& names = plan.names() = model::placeholders(plan.inputs.project, plan.target());
  if (!plan.inputs.version.empty())
    names["version"] =
        model::with_dev_number(plan.inputs.version, model::dev_number(plan.inputs.project, plan.target()));
  model::add_image_placeholders(found_in_image(plan.image_inputs), names);
  if (plan.recipe().package.empty()) return;
  names["package"] = plan.inputs.project.name;
  names["package"] = plan.recipe().package.expand_known(names);
}

void pass_gpu_targets(Plan& plan) {
  const model::SmSet targets = plan.target().sm();
  const model::SmSet ptx = plan.target().ptx();
  if (targets.empty()) return;
  Strings for_cmake;
  model::SmList for_torch;
  for (const model::Sm& sm : targets) {
    const bool has_ptx = ptx.contains(sm);
    for_cmake.push_back(to_string(sm) + (has_ptx ? "" : "-real"));
    // torch refuses 10.0f. The compiler wrapper turns its sm_100 back into sm_100f.
    const model::Sm told{sm.number, sm.suffix == 'f' ? '\0' : sm.suffix};
    for_torch.native.insert(told);
    if (has_ptx) for_torch.ptx.insert(told);
    if (!plan.recipe().force_gencode) continue;
    plan.gencode.push_back(fmt::format("-gencode=arch=compute_{0},code=sm_{0}", to_string(sm)));
    if (has_ptx)
      plan.gencode.push_back(fmt::format("-gencode=arch=compute_{0},code=compute_{0}", to_string(sm)));
  }
  plan.env["TORCH_CUDA_ARCH_LIST"] = dotted(for_torch);
  plan.env["CUDAARCHS"] = join(for_cmake, ";");
}

void choose_variables(Plan& plan) {
  plan.env = {{"MAX_JOBS", "{jobs}"},
              {"CMAKE_BUILD_PARALLEL_LEVEL", "{jobs}"},
              {"NVCC_THREADS", "{nvcc_threads}"},
              {"LANG", "C.UTF-8"},
              {"PYTHONHASHSEED", "0"},
              {"PYTHONUNBUFFERED", "1"},
              {"CMAKE_POLICY_VERSION_MINIMUM", "3.5"}};
  pass_gpu_targets(plan);
  for (const auto& [name, value] : plan.recipe().env) plan.env[name] = value;
  if (!plan.inputs.from_sdist) {
    for (const auto& [name, value] : plan.recipe().checkout_env) plan.env[name] = value;
  }
  if (plan.recipe().shipping.compress == model::Compression::size) {
    model::Template& flags = plan.env["NVCC_APPEND_FLAGS"];
    flags = std::string(trim(flags.text() + " --compress-mode=size -Xfatbin=-compress-all"));
  }
}

}  // namespace

Plan make_plan(PlanInputs inputs, environment::ImageInputs image_inputs) {
  Plan plan{std::move(inputs), std::move(image_inputs)};
  choose_method(plan);
  choose_names(plan);
  choose_variables(plan);
  const model::Template directory = plan.inputs.from_sdist ? "" : plan.recipe().directory;
  plan.directory = directory.expand_known(plan.names());
  if (plan.inputs.read_pyproject && directory.try_expand(model::lookup_in(plan.names())))
    plan.image_inputs.pyproject = plan.inputs.read_pyproject(plan.directory);
  plan.packages = environment::choose_packages(plan.image_inputs);
  return plan;
}

std::string setting_that_needs_version(const model::Recipe& recipe) {
  for (const model::Setting& setting : settings_of(recipe)) {
    const bool after_build = setting.key->phase == model::Phase::built || setting.name == "local_version";
    if (!after_build && contains(setting.value.placeholders(), "version")) return setting.name;
  }
  return "";
}

void require_placeholders(const Plan& plan) {
  for (const model::Setting& setting : settings_of(plan.recipe())) {
    for (const std::string& name : setting.value.placeholders()) {
      // A missing {version} is refused when the run is planned.
      if (plan.names().contains(name) || name == "version") continue;
      if (model::phase_of(plan.inputs.project, plan.target(), name) > model::Phase::image) continue;
      throw agent::Failure(
          agent::Cause::input,
          fmt::format("`{}` uses {{{}}}, which neither the row nor its image gives", setting.name, name),
          "give the row that key, or move the setting under `overrides:` with a `when:`");
    }
  }
}

}  // namespace tebuild::pipeline
