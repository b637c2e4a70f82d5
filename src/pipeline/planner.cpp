#include "tebuild/pipeline/planner.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <set>
#include <tuple>
#include <unordered_map>

#include "tebuild/base/log.hpp"
#include "tebuild/environment/download_settings.hpp"
#include "tebuild/lint/requirements.hpp"
#include "tebuild/lint/validate.hpp"
#include "tebuild/matrix/expansion.hpp"
#include "tebuild/model/manifest.hpp"
#include "tebuild/model/nightly.hpp"
#include "tebuild/model/placeholders.hpp"
#include "tebuild/pipeline/dev_version.hpp"
#include "tebuild/pipeline/sources.hpp"

namespace tebuild::pipeline {
namespace {

/// Without `knows_requirements`, the parts that depend on pyproject.toml are passed over.
std::string first_unpinned_in(const Plan& plan, bool knows_requirements) {
  if (const std::string& image = plan.image_inputs.own_image(); !image.empty())
    return contains(image, "@") ? "" : "the image " + image;
  Strings keys;
  for (const environment::Layer& layer : plan.packages.layers) keys.push_back(layer.key);
  for (const environment::Part& part : plan.packages.parts) {
    using enum environment::PartRole;
    if (knows_requirements || (part.role != tools && part.role != requirements))
      keys.push_back(part.key_in_lock);
  }
  std::erase_if(keys, [&](const std::string& key) { return plan.image_inputs.lock->packages.contains(key); });
  return keys.empty() ? "" : keys.front();
}

void check_locked(const PlannedTarget& planned, const fs::path& release_file) {
  const std::string unpinned = first_unpinned(planned);
  if (unpinned.empty()) return;
  if (const std::string& image = planned.plan.image_inputs.own_image(); !image.empty()) {
    throw Error(fmt::format("the image of {} is not pinned: {}", planned.target.id, image),
                "name its `image` by its digest, as NAME@sha256:…");
  }
  throw Error(fmt::format("{} does not pin {} of {}", environment::lock_path(release_file).string(), unpinned,
                          planned.target.id),
              "run `tebuild lock` on a machine of this arch");
}

/// A row whose Python is pinned was locked, so a part without pins has changed since.
void warn_of_lost_pins(const PlannedTarget& planned) {
  const environment::Part* python = planned.plan.packages.find(environment::PartRole::python);
  if (python == nullptr || python->pins.empty() || !planned.plan.image_inputs.own_image().empty()) return;
  if (const std::string key = first_unpinned(planned); !key.empty())
    log::warning("the lock file does not pin {} of {}; run `tebuild lock`", key, planned.target.id);
}

bool has_test_command(const model::Target& tuple) { return !tuple.recipe->test.commands.empty(); }

class Planner {
 public:
  Planner(const matrix::ReleaseMatrix& release, const BuildOptions& options,
          const environment::LockFile& lock, environment::HostPool* hosts)
      : release_(release),
        options_(options),
        lock_(lock),
        hosts_(hosts),
        sources_(
            std::make_shared<Sources>(release, options, hosts == nullptr ? "" : hosts->cache().scratch())) {
    for (const model::Target& target : release.universe) universe_.emplace(target.id, &target);
  }

  std::vector<PlannedTarget> plan() {
    environment::remote_for(options_.engines, {});  // refuses a malformed one, even if no row would ask
    for (const model::Target& target : release_.targets) planned_[add(target)].selected = true;
    mark_what_serves_proofs();
    std::vector<model::Target> to_build;
    for (const PlannedTarget& one : planned_) {
      if (one.prebuilt.empty()) to_build.push_back(one.target);
      if (one.proof && !positions_.contains(one.proof->target.id)) to_build.push_back(one.proof->target);
    }
    if (Diagnostics findings = lint::check_buildable(release_, to_build); has_errors(findings))
      throw FindingsError(std::move(findings));
    // All that needs no engine is checked before one is asked for anything.
    plan_all(nullptr);
    if (hosts_ != nullptr) plan_all(hosts_);
    name_prebuilt_wheels();
    if (!options_.only_tests) warn_of_requirements();
    if (!options_.locked && !options_.assumed_engine && !options_.only_tests)
      std::ranges::for_each(planned_, warn_of_lost_pins);
    return std::move(planned_);
  }

 private:
  void warn_of_requirements() const {
    const auto folder_of = [&](const model::Target& row) {
      const PlannedTarget& one = planned_[positions_.at(row.id)];
      return one.source && !one.source->folder.empty() ? one.source->folder / one.plan.directory : fs::path();
    };
    for (const Diagnostic& finding : lint::check_requirements(release_, release_.targets, folder_of))
      log::warning("{}; {} [{}]", finding.message, finding.fix, finding.rule);
  }

  /// Adds it after what it needs, and returns its position.
  std::size_t add(const model::Target& target) {
    if (!target.recipe) {
      throw Error(release_.file.string() + " has no `wheels:` section, so there is nothing to build",
                  "add one; `tebuild init` writes an example");
    }
    if (const auto known = positions_.find(target.id); known != positions_.end()) return known->second;
    PlannedTarget planned{.target = target, .selected = false, .prebuilt = target.recipe->prebuilt.text()};
    if (const model::Target* row = proof_of(target))
      planned.proof = std::make_shared<PlannedTarget>(PlannedTarget{.target = *row, .serves_proof = true});
    std::vector<const model::Target*> needs;
    for (const std::string& id : planned.waits_for()) {
      if (universe_.contains(id)) needs.push_back(universe_.at(id));
    }
    std::ranges::sort(needs);  // into the file's order
    for (const model::Target* need : needs) add(*need);
    planned_.push_back(std::move(planned));
    return positions_[target.id] = planned_.size() - 1;
  }

  bool wants_proof(const model::Target& target) const {
    return options_.proves_sdists && !options_.skip_smoke_test && !options_.slice &&
           target.recipe->kind == model::WheelKind::sdist && target.recipe->prebuilt.empty() &&
           std::ranges::count(release_.targets, target.id, &model::Target::id) > 0;
  }

  const model::Target* proof_of(const model::Target& target) const {
    return wants_proof(target) ? matrix::row_to_prove(release_, target, own_arch()) : nullptr;
  }

  /// The sdist as a wheel, with the tools of the row of this machine that has most of them.
  model::Target as_wheel(model::Target sdist) const {
    const auto merit = [](const model::Target& row) {
      const bool is_usable =
          !row.is_companion() && !row.values.has("image") && row.arch().value_or(own_arch()) == own_arch();
      return std::tuple(is_usable, !row.cuda().empty(), !row.framework_version().empty());
    };
    model::Recipe recipe = *sdist.recipe;
    recipe.kind = model::WheelKind::extension;
    const model::Target& row = *std::ranges::max_element(release_.universe, {}, merit);
    if (std::get<0>(merit(row)) && !has_errors(lint::check_buildable(release_, {row}))) {
      sdist.values = row.values;
      recipe.framework = row.recipe->framework;
    }
    sdist.recipe = std::make_shared<const model::Recipe>(std::move(recipe));
    return sdist;
  }

  void mark_what_serves_proofs() {
    std::set<std::string> wanted;
    for (std::size_t i = planned_.size(); i-- > 0;) {
      PlannedTarget& one = planned_[i];
      one.serves_proof = !one.selected && !wanted.contains(one.target.id);
      if (!one.serves_proof) wanted.insert(one.target.needs.begin(), one.target.needs.end());
    }
  }

  model::Arch engine_arch(const model::Target& target, environment::HostPool* hosts) const {
    if (hosts != nullptr) return hosts->host_for(target.arch()).engine().arch();
    if (options_.assumed_engine) return options_.assumed_engine(target);
    // Before a real run, DOCKER_HOST may yet name an engine of any arch, so no method is refused.
    const bool may_be_native = hosts_ != nullptr || !remote_for(options_.engines, target.arch()).empty();
    return may_be_native ? target.arch().value_or(own_arch()) : own_arch();
  }

  /// Reads the project's metadata only if `is_needed`, since the build itself knows better.
  std::string version_of(const PlannedTarget& one, bool is_needed) {
    if (!one.source->version.empty()) return one.source->version;
    // With a dev version, the expected one may not be the project's own, which a prebuilt wheel has.
    if ((!options_.expected_version.empty() && one.target.recipe->dev_version.empty()) || !is_needed)
      return options_.expected_version;
    const std::string stated = sources_->static_version(
        *one.source, model::expand_loosely(one.target.recipe->directory, release_.project, one.target));
    return stated.empty() ? options_.expected_version : stated;
  }

  environment::ImageInputs image_inputs(const model::Target& target, environment::HostPool* hosts) const {
    environment::ImageInputs image{.target = target,
                                   .engine_arch = engine_arch(target, hosts),
                                   .framework_index = options_.torch_index,
                                   .indexes = indexes_,
                                   .lock = &lock_};
    if (!target.framework_version().empty()) {
      image.pypi_cuda =
          matrix::cuda_on_pypi(release_, target, name_of(target.arch().value_or(image.engine_arch)));
    }
    image.users = oldest_users(release_, target, image.engine_arch);
    return image;
  }

  /// `inputs` are the sdist's.
  void plan_proof(PlannedTarget& proof, PlanInputs inputs, environment::HostPool* hosts) const {
    inputs.from_sdist = inputs.rehearsal = true;
    inputs.read_pyproject = nullptr;
    proof.plan = make_plan(inputs, image_inputs(proof.target, hosts));
  }

  void plan_one(PlannedTarget& one, environment::HostPool* hosts) {
    const model::Target& target = one.target;
    // Of the tests, only `test.command` reads the source.
    const bool needs_source =
        !options_.only_tests || (one.selected && std::ranges::any_of(target.tuples(), has_test_command));
    one.source = needs_source ? sources_->of(target, hosts) : std::make_shared<const source::Snapshot>();
    const std::string version_user = setting_that_needs_version(*target.recipe);
    PlanInputs inputs{.project = release_.project,
                      .method = options_.method,
                      .engine_is_assumed = hosts == nullptr,
                      .from_sdist = one.source->is_sdist,
                      .rehearsal = options_.rehearse || one.serves_proof,
                      .pypi_file_limit = release_.expansion->file->pypi.file_limit,
                      .version = version_of(one, !version_user.empty()),
                      .read_pyproject = [sources = sources_, source = one.source,
                                         id = target.id](const std::string& directory) {
                        return sources->pyproject_in(*source, directory, id);
                      }};
    inputs.dev_packages = dev_packages_;
    inputs.check_version =
        std::bind_front(config::require_assumed_version, std::cref(*release_.expansion->file));
    one.plan = make_plan(inputs, image_inputs(target, hosts));
    if (options_.only_tests) one.plan = for_testing(std::move(one.plan));
    one.served.clear();
    if (one.proof) plan_proof(*one.proof, inputs, hosts);
    if (!one.proof && hosts != nullptr && wants_proof(target)) {
      one.improvised_proof =
          std::make_shared<PlannedTarget>(PlannedTarget{.target = as_wheel(target), .serves_proof = true});
      plan_proof(*one.improvised_proof, inputs, hosts);
    }
    for (const model::Target& tuple : target.served) {
      if (tuple.id != target.id)
        one.served.push_back(for_testing(make_plan(inputs, image_inputs(tuple, hosts))));
    }
    if (hosts_ != nullptr && !version_user.empty() && !one.plan.names().contains("version")) {
      throw Error(
          ExitCode::usage,
          fmt::format("{}: `{}` uses {{version}}, which only the build can tell", target.id, version_user),
          "pass --expect-version VERSION, or state `version` in pyproject.toml");
    }
  }

  void plan_all(environment::HostPool* hosts) {
    for (PlannedTarget& one : planned_) {
      if (!one.prebuilt.empty()) continue;
      plan_one(one, hosts);
      if (options_.locked && hosts != nullptr && !one.serves_proof) check_locked(one, release_.file);
      if (options_.gpu_test == GpuTest::always && one.selected &&
          one.plan.image_inputs.method != model::Method::native &&
          (!one.target.recipe->test.gpu_command.empty() ||
           (options_.only_tests && !one.target.cuda().empty()))) {
        throw Error(one.target.id + ": the GPU test cannot run under an emulated Python",
                    fmt::format("pass --remote {}=URL, or --gpu-test auto", one.plan.image_inputs.arch));
      }
    }
  }

  /// A prebuilt wheel's {version} is that of the wheels that need it, directly or through other prebuilt
  /// ones.
  void name_prebuilt_wheels() {
    std::vector<std::set<std::string>> versions(planned_.size());
    for (std::size_t i = planned_.size(); i-- > 0;) {
      PlannedTarget& one = planned_[i];
      for (const std::string& id : one.waits_for()) {
        if (!positions_.contains(id) || planned_[positions_.at(id)].prebuilt.empty()) continue;
        std::set<std::string>& wanted = versions[positions_.at(id)];
        wanted.insert(versions[i].begin(), versions[i].end());
        if (one.prebuilt.empty()) wanted.insert(version_of(one, true));
      }
    }
    std::set<std::string> of_run;
    for (const PlannedTarget& one : planned_) {
      if (one.prebuilt.empty()) of_run.insert(version_of(one, false));
    }
    of_run.insert(options_.expected_version);
    for (std::size_t i = 0; i < planned_.size(); ++i) {
      if (!planned_[i].prebuilt.empty())
        name_prebuilt(planned_[i], versions[i].empty() ? of_run : versions[i]);
    }
  }

  void name_prebuilt(PlannedTarget& one, std::set<std::string> versions) const {
    model::Variables names = model::placeholders(release_.project, one.target);
    versions.erase("");
    if (versions.size() == 1)
      names["version"] =
          model::with_dev_number(*versions.begin(), model::dev_number(release_.project, one.target));
    const model::Template& written = one.target.recipe->prebuilt;
    const Strings& used = written.placeholders();
    if (contains(used, "arch") && !names.contains("arch"))
      names["arch"] = name_of(engine_arch(one.target, hosts_));
    if (hosts_ != nullptr && contains(used, "version") && !names.contains("version")) {
      const std::string why = versions.empty() ? "is not known before the build"
                                               : "is ambiguous: its users are " +
                                                     join({versions.begin(), versions.end()}, " and ");
      throw Error(ExitCode::usage,
                  fmt::format("the version of the prebuilt `{}` {}", one.target.recipe->name, why),
                  "name it, as in --prebuilt NAME=PACKAGE==VERSION, or pass --expect-version");
    }
    const bool is_complete = written.try_expand(model::lookup_in(names)).has_value();
    one.prebuilt = hosts_ == nullptr ? written.expand_known(names) : model::expand(written, names);
    if (!model::is_wheel_path(one.prebuilt)) return;
    one.prebuilt = (release_.project.folder / one.prebuilt).string();
    if (is_complete && !fs::exists(one.prebuilt)) {
      throw Error("the prebuilt wheel " + printable(one.prebuilt) + " does not exist",
                  "correct the path in `prebuilt` or --prebuilt");
    }
  }

  const matrix::ReleaseMatrix& release_;
  const BuildOptions& options_;
  const environment::LockFile& lock_;
  environment::HostPool* hosts_;  // null in a dry run
  std::shared_ptr<Sources> sources_;
  std::string indexes_ = environment::index_identity();
  Strings dev_packages_ = dev_packages(release_);
  std::unordered_map<std::string, const model::Target*> universe_;
  std::unordered_map<std::string, std::size_t> positions_;
  std::vector<PlannedTarget> planned_;
};

}  // namespace

model::Arch own_arch() {
  utsname host{};
  uname(&host);
  return model::parse_arch(host.machine).value_or(model::Arch::x86_64);
}

Plan for_testing(Plan plan) {
  using enum environment::PartRole;
  constexpr std::array needed = {python, native_python, emulator, framework, cuda};
  std::erase_if(plan.packages.parts,
                [&](const environment::Part& part) { return std::ranges::count(needed, part.role) == 0; });
  plan.packages.layers.clear();
  return plan;
}

Strings PlannedTarget::waits_for() const {
  Strings ids = target.needs;
  for (const std::string& id : proof ? proof->target.needs : Strings()) {
    if (!contains(ids, id)) ids.push_back(id);
  }
  return ids;
}

std::string first_unpinned(const PlannedTarget& planned) {
  // A dry run does not download an sdist.
  const bool knows_requirements =
      !planned.source->folder.empty() || !planned.plan.recipe().build_requirements.empty();
  std::string key = first_unpinned_in(planned.plan, knows_requirements);
  for (const Plan& plan : planned.served) {
    if (key.empty()) key = first_unpinned_in(plan, knows_requirements);
  }
  return key;
}

fs::path output_folder(const PlannedTarget& planned, const BuildOptions& options) {
  const fs::path folder = fs::path(options.out) / planned.target.id;
  return planned.is_rehearsal() ? folder / model::rehearsal_folder_name : folder;
}

std::vector<PlannedTarget> with_served(const PlannedTarget& planned) {
  std::vector<PlannedTarget> all = {planned};
  for (const Plan& plan : planned.served)
    all.push_back(
        {.target = plan.target(), .selected = planned.selected, .source = planned.source, .plan = plan});
  return all;
}

std::vector<PlannedTarget> plan_run(const matrix::ReleaseMatrix& release, const BuildOptions& options,
                                    environment::HostPool& hosts) {
  return Planner(release, options, hosts.lock(), &hosts).plan();
}

std::vector<PlannedTarget> plan_dry_run(const matrix::ReleaseMatrix& release, const BuildOptions& options,
                                        const environment::LockFile& lock) {
  return Planner(release, options, lock, nullptr).plan();
}

}  // namespace tebuild::pipeline
