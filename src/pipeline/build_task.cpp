#include "tebuild/pipeline/build_task.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/environment/download_settings.hpp"
#include "tebuild/model/names.hpp"
#include "tebuild/model/recipe_keys.hpp"
#include "tebuild/pipeline/downloads.hpp"
#include "tebuild/pipeline/estimate.hpp"
#include "tebuild/pipeline/row_fixes.hpp"
#include "tebuild/repair/linkage.hpp"
#include "tebuild/sys/owner.hpp"

namespace tebuild::pipeline {
namespace {

using environment::PartRole;

std::string toolchain_identity(const Artifact& artifact) {
  const environment::ImageInputs& inputs = artifact.plan.image_inputs;
  // Machines that built the same layers apart have different ids for them, yet should share objects.
  agent::Json identity = {inputs.own_image().empty() ? name_of(inputs.arch) : artifact.image.name,
                          artifact.image.framework};
  for (const PartRole role : {PartRole::compiler, PartRole::nvcc, PartRole::cuda}) {
    const auto part = artifact.image.parts.find(name_of(role));
    identity.push_back(part == artifact.image.parts.end() ? Strings() : part->second.packages);
  }
  return sha256_hex(agent::json_text(identity));
}

void set_toolchain(const Artifact& artifact, const BuildOptions& options, agent::BuildRequest& request) {
  const environment::ImageInputs& inputs = artifact.plan.image_inputs;
  const environment::Packages& packages = artifact.plan.packages;
  static_cast<agent::TargetPython&>(request) = target_python(inputs, packages, inputs.container_arch());
  request.site = packages.paths_of({PartRole::tools, PartRole::requirements, PartRole::framework});
  request.tools = packages.path_of(PartRole::tools);
  request.compiler = packages.path_of(PartRole::compiler);
  request.ccache = packages.path_of(PartRole::ccache);
  const bool has_own_cuda =
      inputs.survey && !inputs.survey->cuda_home.empty() && packages.find(PartRole::cuda) != nullptr;
  request.nvcc = has_own_cuda ? inputs.survey->cuda_home : packages.path_of(PartRole::nvcc);
  request.cuda_libraries = packages.paths_of({PartRole::cuda, PartRole::framework});
  request.libraries = packages.path_of(PartRole::libraries);
  request.libstdcxx_versions =
      repair::shared_libstdcxx_versions(artifact.plan.recipe(), inputs.arch, image_glibc(inputs));
  request.strip = artifact.plan.recipe().shipping.strip;
  request.logs_links = needs_repair_task(artifact.plan);
  request.needs_limited_api =
      !artifact.plan.target().served.empty() && artifact.plan.target().shares_python();
  request.toolchain_identity = toolchain_identity(artifact);
  request.no_cache = options.no_cache;
  request.has_own_mounts = !options.engines.run_arguments.empty();
  if (const std::string size = sys::environment("CCACHE_MAXSIZE"); !size.empty())
    request.ccache_env["CCACHE_MAXSIZE"] = size;
}

void set_project(const Plan& plan, const StepContext& context, agent::BuildRequest& request) {
  const model::Recipe& recipe = plan.recipe();
  const source::Snapshot& source = *context.planned.source;
  model::Variables names = plan.names();
  names["jobs"] = std::to_string(request.jobs);
  names["nvcc_threads"] = std::to_string(request.nvcc_threads);
  request.env = model::expand_all(plan.env, names);
  const std::string epoch = sys::environment("SOURCE_DATE_EPOCH");
  request.env.emplace("SOURCE_DATE_EPOCH", epoch.empty() ? source.epoch : epoch);
  request.settings = settings_for_build(recipe, names);
  request.sm = sm_names(plan.target().sm());
  request.ptx = sm_names(plan.target().ptx());
  if (context.run.options.stops_without_cuda && !request.sm.empty())
    request.env["TEBUILD_STOP_WITHOUT_CUDA"] = "1";
  if (context.run.options.watches_downloads) request.env["TEBUILD_WATCH_DOWNLOADS"] = "1";
  request.rehearsal = plan.inputs.rehearsal;
  request.directory = plan.directory;
  request.distribution = recipe.kind == model::WheelKind::sdist ? "sdist" : "wheel";
  // The backend may state a dev version's number or not, so only the finished wheel is compared.
  const bool asks_backend = source.version.empty() && recipe.dev_version.empty();
  request.expected_version = asks_backend ? context.run.options.expected_version : "";
}

/// For a project that downloads while it builds.
void pass_network_settings(BuildTask& task) {
  task.request.env.merge(environment::proxy_variables());
  const auto files = environment::download_files();
  if (!files.contains("ca.crt")) return;
  task.sandbox.files["settings/ca.crt"] = files.at("ca.crt");
  for (const char* variable : {"SSL_CERT_FILE", "PIP_CERT", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE"})
    task.request.env.emplace(variable, std::string(agent::task_folder) + "/settings/ca.crt");
}

/// The socket is in the volume of the compilers, which both containers have: it works in a read-only mount.
void add_relay(const std::string& remote_storage, BuildTask& task) {
  container::Container networked = task.sandbox.container;
  networked.network = true;
  networked.mounts.at(1) = environment::compilers_mount(true);
  task.request.relay =
      fmt::format("{}/.relays/{}", networked.mounts.at(1).target, container::new_container_name());
  task.sandbox.service = std::make_shared<const agent::Task>(
      agent::RelayRequest{task.request.relay, task.request.ccache, remote_storage},
      agent::Sandbox{.container = networked, .python = task.sandbox.python});
}

/// A new machine has no history, but the costs that it was given have each file's peak. The wrapper then
/// gives each file the memory that it needs, so a few large files or short peaks do not lower the jobs of
/// all.
environment::CompileHistory history_with_costs(const Plan& plan, const StepContext& context, bool is_alone) {
  environment::CompileHistory history =
      environment::read_history(history_file(context.run.hosts.cache().path(), plan));
  environment::FileCosts files = expected_costs_of(plan, context.run.options).files;
  if (files.empty()) return history;
  std::ranges::sort(files, {}, &environment::FileCost::peak_memory);
  history.files = std::max(history.files, static_cast<int>(files.size()));
  // Where some other program took most, its number is what the jobs must limit.
  if (files.back().peak_memory < history.peak_memory / 10 * 9) return history;
  history.peak_memory = files.back().peak_memory;
  std::ranges::sort(files, {}, &environment::FileCost::usual_memory);
  if (is_alone) history.peak_memory = files[files.size() / 4].usual_memory();
  return history;
}

void set_memory(const Plan& plan, const StepContext& context, agent::BuildRequest& request) {
  if (context.run.options.jobs > 0) return;
  const agent::Machine machine = context.host.machine(context.log);
  request.memory = environment::memory_for_compilers(machine, context.sharing.rows_at_once(machine));
  for (const environment::FileCost& file : expected_costs_of(plan, context.run.options).files) {
    if (file.peak_memory > 0)
      request.memory_levels[file.name].assign(file.levels().begin(), file.levels().end());
  }
}

environment::Parallelism what_fits(const Plan& plan, const StepContext& context) {
  using environment::read_history;
  const agent::Machine machine = context.host.machine(context.log);
  const int rows = context.sharing.rows_at_once(machine);
  // A rehearsal takes a file's GPU targets in turn, so threads would only idle.
  const int gpu_targets = plan.inputs.rehearsal ? 1 : static_cast<int>(plan.target().sm().size());
  environment::Parallelism chosen =
      choose_parallelism(machine, history_with_costs(plan, context, rows == 1), gpu_targets, rows);
  if (rows == 1) return chosen;
  // Rows that run together share their job slots, so the one that needs most memory sets the number.
  for (const fs::path& other : context.neighbours) {
    const int most = choose_parallelism(machine, read_history(other), 1, rows).jobs;
    if (chosen.compilers() > most) chosen = {most, 1};
  }
  return chosen;
}

}  // namespace

fs::path history_file(const fs::path& cache, const Plan& plan) {
  // Beside the objects, so that whatever keeps those keeps this too.
  const std::string name =
      agent::short_digest({plan.inputs.project.name, plan.recipe().name, sm_names(plan.target().sm())});
  return cache / "ccache/history" / (plan.inputs.rehearsal ? name + "-rehearsal" : name);
}

environment::Parallelism parallelism_for(const Plan& plan, const StepContext& context) {
  if (context.run.options.jobs > 0) return {context.run.options.jobs, 1};
  return what_fits(plan, context);
}

BuildTask build_task(const Artifact& artifact, const environment::Parallelism& parallelism,
                     const StepContext& context) {
  const Plan& plan = artifact.plan;
  const BuildOptions& options = context.run.options;
  const model::Arch arch = plan.image_inputs.container_arch();
  BuildTask task;
  task.request.run = sys::owner_token();
  task.request.label = plan.target().id;
  task.request.machine_jobs = what_fits(plan, context).jobs;
  task.request.jobs = parallelism.jobs;
  task.request.nvcc_threads = parallelism.nvcc_threads;
  set_memory(plan, context, task.request);
  set_toolchain(artifact, options, task.request);
  set_project(plan, context, task.request);
  task.sandbox = {.container = {.image = artifact.image.name,
                                .arch = arch,
                                .mounts = {environment::packages_mount(), environment::compilers_mount(),
                                           context.host.ccache_mount(context.log)},
                                .network = plan.recipe().network,
                                .memory = options.engines.memory,
                                .user_arguments = options.engines.run_arguments},
                  .python = agent_python(plan.image_inputs, plan.packages, arch),
                  .source = context.run.source_archive(*context.planned.source, context.log)};
  if (!options.remote_cache.empty()) add_relay(options.remote_cache, task);
  context.host.give_wheels(wheels_of(context.needs), task.sandbox, context.log);
  if (plan.recipe().network) pass_network_settings(task);
  task.request.has_network = has_network(task.sandbox.container);
  give_downloads(plan, context, task);
  return task;
}

void with_retries(Artifact& artifact, environment::Parallelism& parallelism, const StepContext& context,
                  const std::function<void()>& attempt) {
  while (true) {
    try {
      return attempt();
    } catch (const agent::Failure& failure) {
      const int compilers = parallelism.compilers();
      Plan& plan = artifact.plan;
      const bool may_add = context.run.options.adds_requirements && !context.run.options.locked &&
                           plan.image_inputs.more_requirements.empty();
      if (failure.cause() == agent::Cause::memory && compilers > 1) {
        context.log.end_with("ran out of memory");
        parallelism = {compilers / 2, 1};
        context.log.warn(fmt::format("out of memory with {} compilers at once; trying again with {}",
                                     compilers, parallelism.jobs));
      } else if (may_add && !failure.missing_requirements.empty()) {
        context.log.end_with("was missing " + join(failure.missing_requirements, ", "));
        context.log.warn("add those to `build_requires` to save this second try");
        plan.image_inputs.more_requirements = failure.missing_requirements;
        artifact = steps::prepare_image({make_plan(plan.inputs, plan.image_inputs)}, context);
      } else {
        throw with_fix_for_row(failure, artifact);
      }
    }
  }
}

std::string asset_of(const Artifact& artifact) {
  const Plan& plan = artifact.plan;
  if (plan.recipe().asset.empty()) return artifact.file.filename();
  return model::asset_name(plan.target(), plan.names());
}

std::vector<agent::Compile> read_compiles(const fs::path& output) {
  const fs::path file = output / "compiles.json";
  if (!fs::exists(file)) return {};
  return agent::Json::parse(sys::read_file(file)).get<std::vector<agent::Compile>>();
}

}  // namespace tebuild::pipeline
