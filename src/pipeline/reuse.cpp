#include "tebuild/pipeline/reuse.hpp"

#include <fmt/core.h>

#include "tebuild/base/embedded.hpp"
#include "tebuild/base/version.hpp"
#include "tebuild/model/recipe_keys.hpp"
#include "tebuild/packaging/wheel_name.hpp"
#include "tebuild/pipeline/output.hpp"
#include "tebuild/pipeline/verification.hpp"
#include "tebuild/sys/secrets.hpp"

namespace tebuild::pipeline {
namespace {

const std::string& digest_of_agent() {
  static const std::string digest = [] {
    Sha256 hash;
    for (const EmbeddedFile& file : embedded_files())
      hash.update(file.path.starts_with("docker/") ? file.text : "");
    return to_hex(hash.finish());
  }();
  return digest;
}

bool is_of_this_release(const std::filesystem::path& file, const Plan& plan) {
  const packaging::WheelName name = packaging::parse_wheel_name(file.filename().string());
  const model::Variables& names = plan.names();
  return (plan.recipe().package.empty() ||
          packaging::normalize_name(name.name) == packaging::normalize_name(names.at("package"))) &&
         (!names.contains("version") ||
          packaging::public_version(name.version) == packaging::public_version(names.at("version")));
}

/// Any wheel, if the folder has no manifest at all.
std::filesystem::path unrecorded_wheel_in(const std::filesystem::path& folder) {
  if (std::filesystem::exists(folder / model::manifest_file_name)) return {};
  std::error_code absent;
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(folder, absent)) {
    if (entry.path().extension() == ".whl") return entry;
  }
  return {};
}

Outcome reuse_from(const std::filesystem::path& folder, const PlannedTarget& planned,
                   const std::vector<Outcome>& needs, BuildContext& run, BuildLog& log) {
  const std::optional<model::Manifest> manifest = finished_output(folder);
  Outcome outcome = manifest ? outcome_in(folder, *manifest, Result::reused, run)
                             : Outcome{.result = Result::reused, .file = unrecorded_wheel_in(folder)};
  const std::string shown = outcome.file_in_out().string();
  if (manifest && has_other_recipe(*manifest, planned.plan))
    return {.message = shown + " was built with other settings than the release file now has"};
  const bool has_other_source = manifest && manifest->source.contains("digest") &&
                                manifest->source.at("digest") != planned.source->digest;
  const bool may_rehearse_again = planned.is_rehearsal() && !must_reuse(planned, run.options);
  if (outcome.file.extension() != ".whl" || (has_other_source && may_rehearse_again) ||
      (manifest && manifest->rehearsal && !planned.is_rehearsal()) ||
      has_errors(findings_on(outcome.file, planned, needs)) ||
      !is_of_this_release(outcome.file, planned.plan))
    return {.message = folder.string() + " has no usable wheel"};
  if (!manifest || manifest->recipe.empty()) {
    log.warn(fmt::format(
        "the settings that {} was built with are not recorded; select it too to build it again", shown));
  }
  if (has_other_source)
    log.warn(
        fmt::format("{} was built from another state of the source; select it too to build it again", shown));
  return outcome;
}

}  // namespace

std::string digest_of_inputs(const PlannedTarget& planned, const std::vector<Outcome>& needs,
                             const BuildOptions& options, const std::string& foundation) {
  const Plan& plan = planned.plan;
  agent::Json inputs = {tebuild_version(),
                        digest_of_agent(),
                        planned.source->digest,
                        planned.source->history,
                        planned.source->is_sdist,
                        foundation,
                        plan.image_inputs.method,
                        plan.recipe().name,
                        static_cast<int>(plan.recipe().kind),
                        plan.names(),
                        plan.env,
                        to_string(plan.target().ptx()),
                        sys::environment("SOURCE_DATE_EPOCH"),
                        options.skip_smoke_test,
                        options.gpu_test,
                        options.engines.run_arguments};
  for (const model::Setting& setting : settings_of(plan.recipe())) {
    // A new password for an index changes nothing.
    const bool exact = setting.key->affects == model::Affects::wheel;
    inputs.push_back(setting.name + "=" + (exact ? setting.value : sys::hide_passwords(setting.value)));
  }
  for (const environment::Layer& layer : plan.packages.layers) inputs.push_back(layer.wanted());
  for (const environment::Part& part : plan.packages.parts) inputs.push_back(part.path);
  for (const Plan& served : planned.served) {
    inputs.push_back(served.names());
    for (const model::Setting& setting : settings_of(served.recipe()))
      inputs.push_back(setting.name + "=" + sys::hide_passwords(setting.value));
    for (const environment::Part& part : served.packages.parts) inputs.push_back(part.path);
  }
  for (const std::string& tuple : model::served_tuples(plan.target())) inputs.push_back(tuple);
  if (planned.is_rehearsal()) inputs.push_back({"rehearsal", plan.inputs.pypi_file_limit.value_or(0)});
  if (planned.proof) inputs.push_back(model::recipe_digest(*planned.proof->target.recipe));
  for (const Outcome& need : needs)
    inputs.push_back(need.manifest ? need.manifest->sha256 : sys::sha256_of_file(need.file));
  return sha256_hex(agent::json_text(inputs));
}

bool has_other_recipe(const model::Manifest& manifest, const Plan& plan) {
  if (!manifest.recipe.empty() && manifest.recipe != model::recipe_digest(plan.recipe())) return true;
  for (const model::Setting& setting : settings_of(plan.recipe())) {
    if (setting.key->affects != model::Affects::wheel) continue;
    for (const std::string& name : model::placeholders_in(setting.value)) {
      const std::string* now = plan.target().values.find(name);
      const auto then = manifest.row.find(name);
      if (now != nullptr && then != manifest.row.end() && then->second != sys::hide_passwords(*now))
        return true;
    }
  }
  return false;
}

bool must_reuse(const PlannedTarget& planned, const BuildOptions& options) {
  return options.reuse_needs && !planned.target.is_companion() && !planned.serves_proof;
}

Outcome reuse_needed(const PlannedTarget& planned, const std::vector<Outcome>& needs, BuildContext& run,
                     BuildLog& log) {
  const std::filesystem::path folder = output_folder(planned, run.options);
  Outcome own = reuse_from(folder, planned, needs, run, log);
  if (own.is_ready() || !planned.is_rehearsal()) return own;
  Outcome real = reuse_from(folder.parent_path(), planned, needs, run, log);
  return real.is_ready() ? real : own;
}

Outcome outcome_in(const std::filesystem::path& folder, const model::Manifest& manifest, Result result,
                   BuildContext& run) {
  return {.result = result,
          .file = usable_file(folder, manifest, run.hosts.cache().scratch()),
          .rehearsed_file = manifest.rehearsal ? folder / manifest.file : std::filesystem::path(),
          .manifest = manifest};
}

}  // namespace tebuild::pipeline
