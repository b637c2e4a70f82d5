#include "tebuild/pipeline/reuse.hpp"

#include <fmt/core.h>

#include "tebuild/packaging/wheel_name.hpp"
#include "tebuild/pipeline/inputs.hpp"
#include "tebuild/pipeline/output.hpp"
#include "tebuild/pipeline/verification.hpp"

namespace tebuild::pipeline {
namespace {

bool is_of_this_release(const fs::path& file, const Plan& plan) {
  const packaging::WheelName name = packaging::parse_wheel_name(file.filename().string());
  const model::Variables& names = plan.names();
  return (plan.recipe().package.empty() ||
          packaging::normalize_name(name.name) == packaging::normalize_name(names.at("package"))) &&
         (!names.contains("version") ||
          packaging::public_version(name.version) == packaging::public_version(names.at("version")));
}

/// Any wheel, if the folder has no manifest at all.
fs::path unrecorded_wheel_in(const fs::path& folder) {
  if (fs::exists(folder / model::manifest_file_name)) return {};
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
    if (entry.path().extension() == ".whl") return entry;
  }
  return {};
}

Outcome reuse_from(const fs::path& folder, const PlannedTarget& planned, const std::vector<Outcome>& needs,
                   BuildContext& run, BuildLog& log) {
  const std::optional<model::Manifest> manifest = finished_output(folder);
  Outcome outcome = manifest ? outcome_in(folder, *manifest, Result::reused, run)
                             : Outcome{.result = Result::reused, .file = unrecorded_wheel_in(folder)};
  const std::string shown = outcome.file_in_out().string();
  const model::Record built = manifest ? manifest->record() : model::Record();
  model::Differences differences = compare(built, portable_inputs(planned, needs, built));
  // Its tests were its own run's business, and every job builds the companions anew.
  std::erase_if(differences, [](const model::Difference& one) {
    return !one.was || one.input == model::Input::checks || one.input == model::Input::companions;
  });
  const auto differs_in = [&](model::Input input) {
    return std::ranges::count(differences, input, &model::Difference::input) > 0;
  };
  // Only the expanded settings show whether another value of the row reached the build.
  if (std::ranges::any_of(differences, &model::Difference::contradicts_the_file) ||
      (differs_in(model::Input::row) && !built.contains(model::Input::settings)))
    return {.message = shown + " is out of date: " + describe(differences)};
  const bool may_rehearse_again = planned.is_rehearsal() && !must_reuse(planned, run.options);
  if (outcome.file.extension() != ".whl" || (differs_in(model::Input::source) && may_rehearse_again) ||
      (manifest && manifest->rehearsal && !planned.is_rehearsal()) ||
      has_errors(findings_on(outcome.file, planned, needs)) ||
      !is_of_this_release(outcome.file, planned.plan))
    return {.message = folder.string() + " has no usable wheel"};
  const char* fix = "select it too to build it again";
  if (!built.contains(model::Input::recipe))
    log.warn(fmt::format("the settings that {} was built with are not recorded; {}", shown, fix));
  if (!differences.empty())
    log.warn(fmt::format("{} is reused, though {}; {}", shown, describe(differences), fix));
  return outcome;
}

}  // namespace

bool must_reuse(const PlannedTarget& planned, const BuildOptions& options) {
  return options.reuse_needs && !planned.target.is_companion() && !planned.serves_proof;
}

Outcome reuse_needed(const PlannedTarget& planned, const std::vector<Outcome>& needs, BuildContext& run,
                     BuildLog& log) {
  const fs::path folder = output_folder(planned, run.options);
  Outcome own = reuse_from(folder, planned, needs, run, log);
  if (own.is_ready() || !planned.is_rehearsal()) return own;
  Outcome real = reuse_from(folder.parent_path(), planned, needs, run, log);
  return real.is_ready() ? real : own;
}

Outcome outcome_in(const fs::path& folder, const model::Manifest& manifest, Result result,
                   BuildContext& run) {
  return {.result = result,
          .file = usable_file(folder, manifest, run.hosts.cache().scratch()),
          .rehearsed_file = manifest.rehearsal ? folder / manifest.file : fs::path(),
          .manifest = manifest};
}

}  // namespace tebuild::pipeline
