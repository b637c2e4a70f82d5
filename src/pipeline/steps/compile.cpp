#include <fmt/core.h>

#include "tebuild/environment/costs.hpp"
#include "tebuild/model/wheel_rules.hpp"
#include "tebuild/pipeline/build_task.hpp"
#include "tebuild/pipeline/estimate.hpp"
#include "tebuild/pipeline/slices.hpp"

namespace tebuild::pipeline::steps {
namespace {

agent::BuildResult run_backend(Artifact& artifact, const environment::Parallelism& parallelism,
                               const StepContext& context) {
  const bool has_nvcc = artifact.plan.packages.find(environment::PartRole::cuda) != nullptr;
  context.log.begin(artifact.plan.inputs.rehearsal ? "rehearsal" : "build");
  const environment::CostRecord costs = expected_costs_of(artifact.plan, context.run.options);
  context.log.expect(costs.is_listing ? 0 : costs.total_seconds(), parallelism.compilers());
  BuildTask task = build_task(artifact, parallelism, context);
  context.log.progress(
      fmt::format("{}, {} job(s){}", artifact.plan.image_inputs.method, parallelism.jobs,
                  has_nvcc ? fmt::format(" of {} nvcc thread(s)", parallelism.nvcc_threads) : ""));
  hand_over_slices(task.sandbox, context);
  task.sandbox.output = context.scratch / "output";
  if (needs_repair_task(artifact.plan)) task.sandbox.kept = std::make_shared<agent::OwnedContainer>();
  agent::BuildResult built = context.host.runner().run(task.request, task.sandbox, context.log);
  artifact.build_container = task.sandbox.kept;
  return built;
}

void warn_of_native_cpu(const std::map<std::string, Strings>& files_by_option, const model::Recipe& recipe,
                        BuildLog& log) {
  for (const auto& [option, all] : files_by_option) {
    Strings waived;
    Strings others;
    for (const std::string& file : all)
      (model::waives(recipe.waive, "march-native", {file}) ? waived : others).push_back(file);
    const auto describe = [flag = option](const Strings& files) {
      return fmt::format("compiled with {}, so it may crash on another CPU: {}", flag, first_few(files));
    };
    if (!waived.empty()) log.progress("waived: " + describe(waived) + " [march-native]");
    if (others.empty()) continue;
    log.report({.rule = "march-native",
                .message = describe(others),
                .fix = "turn the project's option for native code off, in `env` or `config_settings`"});
  }
}

}  // namespace

Artifact compile(Artifact artifact, const StepContext& context) {
  environment::Parallelism parallelism = parallelism_for(artifact.plan, context);
  agent::BuildResult built;
  with_retries(artifact, parallelism, context, [&] { built = run_backend(artifact, parallelism, context); });
  artifact.observed = std::make_shared<agent::Observations>(built.observed);
  artifact.compiles = read_compiles(context.scratch / "output");
  artifact.costs = environment::costs_of(artifact.compiles, built.other_seconds, parallelism.compilers());
  if (built.cache_misses > 0) {
    environment::record_history(history_file(context.run.hosts.cache().path(), artifact.plan),
                                {built.peak_memory, built.cache_hits + built.cache_misses});
  }
  warn_of_native_cpu(built.native_cpu, artifact.plan.recipe(), context.log);
  artifact.manifest.gpu_target_changes = built.gpu_target_changes;
  artifact.file = context.scratch / "output/dist" / fs::path(built.file).filename();
  artifact.manifest.tools = built.tools;
  artifact.manifest.usage = {{"peak_memory", std::to_string(built.peak_memory)},
                             {"cache_hits", std::to_string(built.cache_hits)},
                             {"cache_misses", std::to_string(built.cache_misses)},
                             {"jobs", std::to_string(parallelism.jobs)},
                             {"nvcc_threads", std::to_string(parallelism.nvcc_threads)}};
  return artifact;
}

}  // namespace tebuild::pipeline::steps
