#include "tebuild/pipeline/estimate.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/base/error.hpp"
#include "tebuild/base/log.hpp"
#include "tebuild/environment/balance.hpp"
#include "tebuild/environment/cache_folder.hpp"

namespace tebuild::pipeline {
namespace {

fs::path cache_with_costs(const BuildOptions& options) {
  try {
    return environment::cache_path(options.engines);
  } catch (const Error&) {
    return "/dev/null";  // a dry run needs no cache folder, and finds no costs below this
  }
}

environment::CostRecord costs_with_jobs(const Plan& plan, const BuildOptions& options) {
  environment::CostRecord record = environment::read_costs(cost_files_of(plan, options).own);
  if (options.jobs > 0) record.job = {.cores = options.jobs};
  if (record.job.cores > 0) record.jobs = record.job.cores;
  return record;
}

std::string how_to_fit(const PlannedTarget& planned, const BuildOptions& options, double limit_seconds) {
  const environment::CostRecord record = costs_with_jobs(planned.plan, options);
  for (int slices = 2; slices <= model::most_slices; slices *= 2) {
    if (environment::longest_job_seconds(record, slices) <= limit_seconds)
      return fmt::format("set `slices: {}` for the wheel `{}`", slices, planned.plan.recipe().name);
  }
  return "no number of slices would fit, so raise --timeout";
}

}  // namespace

environment::CostFiles cost_files_of(const Plan& plan, const BuildOptions& options) {
  return environment::cost_files(cache_with_costs(options), plan.inputs.project, plan.target(),
                                 plan.inputs.rehearsal);
}

environment::CostRecord expected_costs_of(const Plan& plan, const BuildOptions& options) {
  return environment::expected_costs(cost_files_of(plan, options), plan.target());
}

std::string estimate_text(const Estimate& estimate) {
  std::string text = fmt::format("{} from an empty cache, with {} compiler(s) at once",
                                 human_duration(estimate.unsliced_seconds), estimate.jobs);
  if (estimate.slices > 1)
    text += fmt::format("; {} in {} slices", human_duration(estimate.elapsed_seconds), estimate.slices);
  return text;
}

Forecast::Forecast(const matrix::ReleaseMatrix& release, const BuildOptions& options, double limit_seconds)
    : options_(options),
      settings_{cache_with_costs(options), limit_seconds, options.rehearse, options.jobs},
      plan_(environment::plan_release(release, settings_)),
      limit_(environment::limit_of(plan_, release, settings_)) {
  for (const environment::PlannedGroup& group : plan_.groups) {
    for (const model::Target* row : group.rows) slices_[row->id] = group.slices;
  }
}

std::optional<Estimate> Forecast::estimate(const PlannedTarget& planned) const {
  if (!planned.prebuilt.empty()) return std::nullopt;
  const environment::CostRecord record = costs_with_jobs(planned.plan, options_);
  if (record.files.empty()) return std::nullopt;
  const auto chosen = slices_.find(planned.target.id);
  const int slices = std::max(
      chosen == slices_.end() ? static_cast<int>(planned.plan.recipe().slices.value) : chosen->second, 1);
  return Estimate{record.jobs, slices, environment::elapsed_seconds(record, 1),
                  environment::longest_job_seconds(record, slices),
                  environment::elapsed_seconds(record, slices)};
}

void Forecast::warn_of_long_jobs(const std::vector<PlannedTarget>& targets) const {
  const double limit = settings_.timeout_seconds;
  for (const PlannedTarget& planned : targets) {
    const std::optional<Estimate> expected = estimate(planned);
    if (!expected || expected->longest_job_seconds <= limit) continue;
    log::warning("{}: its {} would take about {} from an empty cache, and a job's limit is {}; {}",
                 planned.target.id, expected->slices > 1 ? "slowest slice" : "build",
                 human_duration(expected->longest_job_seconds), human_duration(limit),
                 how_to_fit(planned, options_, limit));
  }
}

double Forecast::cpu_seconds() const {
  double seconds = 0;
  for (const environment::PlannedGroup& group : plan_.groups)
    seconds += group.costs->cpu_seconds(group.slices > 0);
  return seconds;
}

Strings Forecast::guessed_wheels() const {
  Strings wheels;
  for (const environment::PlannedGroup& group : plan_.groups) {
    if (group.costs->is_guess() && !contains(wheels, group.wheel())) wheels.push_back(group.wheel());
  }
  return wheels;
}

std::vector<std::pair<std::string, Strings>> Forecast::fields() const {
  constexpr std::size_t most_lines = 12;
  Strings slices;
  for (const environment::PlannedGroup& group : plan_.groups) {
    if (group.slices == 0) continue;
    slices.push_back(fmt::format("{} for {}{}", group.slices, group.rows.front()->id,
                                 group.rows.size() > 1 ? " and its other Pythons" : ""));
  }
  if (const std::size_t all = slices.size(); all > most_lines) {
    slices.resize(most_lines - 1);
    slices.push_back(fmt::format("and those of {} more rows", all - slices.size()));
  }
  const Strings guessed = guessed_wheels();
  const environment::Playback& played = plan_.playback;
  return {{"slices", slices},
          {"guessed",
           {guessed.empty() ? "" : "the costs of " + listed(guessed) + ", which no build has recorded"}},
          {"elapsed",
           {fmt::format("{}{}, with {} jobs at once", guessed.empty() ? "" : "perhaps ",
                        human_duration(played.elapsed_seconds), plan_.max_jobs)}},
          {"runners", {fmt::format("{} minutes in {} jobs", played.runner_minutes, played.jobs)}},
          {"limit", {limit_.text}}};
}

agent::Json Forecast::json() const {
  agent::Json slices = agent::Json::object();
  for (const auto& [id, count] : slices_) {
    if (count > 0) slices[id] = count;
  }
  return {{"max_jobs", plan_.max_jobs},   {"slices", slices},
          {"guessed", guessed_wheels()},  {"elapsed_seconds", plan_.playback.elapsed_seconds},
          {"cpu_seconds", cpu_seconds()}, {"runner_minutes", plan_.playback.runner_minutes},
          {"jobs", plan_.playback.jobs},  {"limit", limit_.kind},
          {"limit_text", limit_.text}};
}

}  // namespace tebuild::pipeline
