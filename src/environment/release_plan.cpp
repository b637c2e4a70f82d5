#include "tebuild/environment/release_plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "tebuild/environment/balance.hpp"

namespace tebuild::environment {
namespace {

/// Of the plans that are this close to the quickest, the one with the fewest jobs wins.
constexpr double tolerance = 1.02;
/// A change limits the release if it would end in this part of the time.
constexpr double notable_gain = 0.9;
/// More slices than this many rounds of the account's jobs only add starts.
constexpr int most_rounds = 4;

/// The workflow's jobs for one entry of `wheels` or `companions`.
struct WheelJobs {
  std::string name;
  std::set<std::string> cores;  // that its builds wait for
  std::vector<std::size_t> groups;
  int slices = 0;
};

bool is_automatic(const RowGroup& group) {
  return group.sliced != nullptr && group.sliced->recipe->slices.text == "auto";
}

double longest(const std::vector<double>& seconds) { return seconds.empty() ? 0 : std::ranges::max(seconds); }

std::vector<PlannedGroup> groups_with_costs(const matrix::ReleaseMatrix& release,
                                            const ReleaseSettings& settings) {
  matrix::Rows built;
  for (const model::Target& target : release.targets) {
    if (target.recipe && target.recipe->prebuilt.empty()) built.push_back(&target);
  }
  std::vector<PlannedGroup> groups;
  std::map<std::tuple<fs::path, std::size_t, bool>, std::shared_ptr<const GroupCosts>> known;
  for (RowGroup& group : groups_of(*release.expansion->file, built)) {
    const model::Target& row = *group.rows.front();
    const CostFiles files = cost_files(settings.cache, release.project, row, settings.rehearsal);
    auto& costs = known[{files.own, group.rows.size(), group.sliced != nullptr}];
    if (!costs) costs = std::make_shared<const GroupCosts>(expected_costs(files, row), group, settings.cores);
    groups.push_back({std::move(group), costs});
  }
  return groups;
}

/// Chooses the groups' slices for one number of jobs.
class SlicePlanner {
 public:
  SlicePlanner(const matrix::ReleaseMatrix& release, std::vector<PlannedGroup> groups, int max_jobs)
      : plan_{std::move(groups), max_jobs} {
    std::set<std::string> cores;
    for (std::size_t i = 0; i < plan_.groups.size(); ++i) {
      const model::Target& row = *plan_.groups[i].rows.front();
      auto wheel = std::ranges::find(wheels_, row.recipe->name, &WheelJobs::name);
      if (wheel == wheels_.end()) wheel = wheels_.insert(wheel, {row.recipe->name});
      wheel->groups.push_back(i);
      wheel->cores.insert(row.recipe->needs.begin(), row.recipe->needs.end());
      if (const model::Target* proof = matrix::row_to_prove(release, row, model::Arch::x86_64))
        wheel->cores.insert(proof->recipe->needs.begin(), proof->recipe->needs.end());
      if (!row.is_companion()) cores.insert(row.recipe->name);
      if (row.recipe->goes_to(model::PublishTo::pypi)) on_pypi_.insert(row.recipe->name);
      if (const GroupCosts& costs = *plan_.groups[i].costs; !costs.is_guess())
        runner_seconds_ = std::max(runner_seconds_.value_or(0), costs.record().job.runner_seconds);
    }
    // A row builds a companion that it needs by itself.
    for (WheelJobs& wheel : wheels_)
      std::erase_if(wheel.cores, [&](const auto& name) { return !cores.contains(name); });
    std::stable_partition(wheels_.begin(), wheels_.end(), [&](const WheelJobs& wheel) {
      return plan_.groups[wheel.groups.front()].rows.front()->is_core();
    });
  }

  ReleasePlan plan(double timeout_seconds) {
    for (WheelJobs& wheel : wheels_) {
      for (const std::size_t i : wheel.groups) start_with_fewest(plan_.groups[i], wheel, timeout_seconds);
      fit_into_one_matrix(wheel);
    }
    share_out_jobs();
    simulate();
    return std::move(plan_);
  }

 private:
  /// A lone slice for a lone row only adds a start, unless it runs while the row would wait for a core.
  static void set_slices(PlannedGroup& group, WheelJobs& wheel, int count, int instead_of_one) {
    if (count == 1 && group.rows.size() == 1 && wheel.cores.empty()) count = instead_of_one;
    wheel.slices += count - std::exchange(group.slices, count);
  }

  static double longest_job(const PlannedGroup& group, int slices) {
    return std::max(longest(group.costs->slice_seconds(slices)), group.costs->build_seconds(slices > 0));
  }

  static void start_with_fewest(PlannedGroup& group, WheelJobs& wheel, double timeout_seconds) {
    if (group.sliced == nullptr) return;
    int count = static_cast<int>(group.sliced->recipe->slices.value);
    if (is_automatic(group)) {
      const double limit = timeout_seconds * (group.costs->is_guess() ? 0.25 : 0.8);
      count = group.rows.size() > 1 ? 1 : 0;
      // Where nothing fits, slices stop at the point from which they no longer help.
      const double least = longest_job(group, count) > limit ? longest_job(group, model::most_slices) : 0;
      while (longest_job(group, count) > (least > limit ? 2 * least : limit)) ++count;
    }
    set_slices(group, wheel, count, is_automatic(group) ? 2 : 0);
  }

  void fit_into_one_matrix(WheelJobs& wheel) {
    while (wheel.slices > model::most_slices) {
      const auto slices_of = [&](std::size_t i) { return plan_.groups[i].slices; };
      PlannedGroup& most = plan_.groups[std::ranges::max(wheel.groups, {}, slices_of)];
      set_slices(most, wheel, most.slices - 1, 0);
      ++plan_.slices_left_out;
    }
  }

  /// Adds one slice after another to the group that holds the release up, and keeps the best of these plans.
  void share_out_jobs() {
    if (std::ranges::none_of(plan_.groups, is_automatic)) return;
    std::vector<double> elapsed;
    std::vector<std::pair<PlannedGroup*, int>> changes;  // each with the group's slices before it
    const std::size_t most_changes =
        static_cast<std::size_t>(most_rounds) * std::min(plan_.max_jobs, model::most_slices);
    while (true) {
      simulate();
      elapsed.push_back(plan_.playback.elapsed_seconds);
      PlannedGroup* slowest = slowest_automatic_group();
      if (slowest == nullptr || changes.size() == most_changes) break;
      changes.emplace_back(slowest, slowest->slices);
      set_slices(*slowest, wheel_of(*slowest), slowest->slices + 1, 2);
    }
    const double enough = std::ranges::min(elapsed) * tolerance;
    const auto best = std::ranges::find_if(elapsed, [&](double each) { return each <= enough; });
    for (; std::ssize(changes) > best - elapsed.begin(); changes.pop_back())
      set_slices(*changes.back().first, wheel_of(*changes.back().first), changes.back().second, 0);
  }

  WheelJobs& wheel_of(const PlannedGroup& group) {
    return *std::ranges::find(wheels_, group.wheel(), &WheelJobs::name);
  }

  /// Of the wheels on the critical path, the `auto` group with the longest job, or null.
  PlannedGroup* slowest_automatic_group() {
    PlannedGroup* slowest = nullptr;
    double most = 0;
    for (const std::size_t stage : plan_.playback.critical_path) {
      const WheelJobs* wheel = owners_[stage];
      if (wheel == nullptr || wheel->slices + 2 > model::most_slices) continue;
      for (const std::size_t i : wheel->groups) {
        PlannedGroup& group = plan_.groups[i];
        const double seconds =
            group.slices == 0 ? longest_job(group, 0) : longest(group.costs->slice_seconds(group.slices));
        if (!is_automatic(group) || seconds <= most) continue;
        slowest = &group;
        most = seconds;
      }
    }
    return slowest;
  }

  std::size_t add_stage(Stage stage, const WheelJobs* owner = nullptr) {
    plan_.stages.push_back(std::move(stage));
    owners_.push_back(owner);
    return plan_.stages.size() - 1;
  }

  /// Returns the position of its builds. `builds` has those of the earlier wheels.
  std::size_t add_wheel(const WheelJobs& wheel, const std::map<std::string, std::size_t>& builds) {
    Stage list{"the list of " + wheel.name + "'s files", {0}};
    Stage slices{"the slices of " + wheel.name};
    Stage build{wheel.name};
    std::set<bool> listed;  // with CUDA, or without
    for (const std::size_t i : wheel.groups) {
      PlannedGroup& group = plan_.groups[i];
      const GroupCosts& costs = *group.costs;
      group.lists_files = group.slices > 1 && costs.record().files.empty() &&
                          listed.insert(group.rows.front()->cuda().empty()).second;
      if (group.lists_files) list.seconds.push_back(costs.record().job.slice_seconds);
      std::ranges::copy(costs.slice_seconds(group.slices), std::back_inserter(slices.seconds));
      for (std::size_t row = 0; row < group.rows.size(); ++row)
        build.seconds.push_back(costs.build_seconds(group.slices > 0, row));
    }
    slices.after = {add_stage(std::move(list))};
    build.after = {add_stage(std::move(slices), &wheel)};
    for (const std::string& core : wheel.cores) {
      if (builds.contains(core)) build.after.push_back(builds.at(core));
    }
    return add_stage(std::move(build), &wheel);
  }

  void simulate() {
    const double light = runner_seconds_.value_or(hosted_runner_seconds);
    plan_.stages.clear();
    owners_.clear();
    add_stage({"plan", {}, {light}});
    std::map<std::string, std::size_t> builds;
    Stage publish{"publish", {0}, {2 * light}};
    for (const WheelJobs& wheel : wheels_) {
      publish.after.push_back(add_wheel(wheel, builds));
      builds[wheel.name] = publish.after.back();
    }
    if (std::ranges::any_of(plan_.groups, [](const RowGroup& group) { return group.sliced != nullptr; }))
      add_stage({"costs", publish.after, {light}});
    std::size_t last = add_stage(std::move(publish));
    // Each wheel's upload is a job, and one more reads them back.
    for (std::size_t i = 0; !on_pypi_.empty() && i <= on_pypi_.size(); ++i)
      last = add_stage({"PyPI", {last}, {light}});
    plan_.playback = play(plan_.stages, plan_.max_jobs);
  }

  ReleasePlan plan_;
  std::vector<WheelJobs> wheels_;
  std::vector<const WheelJobs*> owners_;  // of each stage of slices or builds
  std::set<std::string> on_pypi_;
  std::optional<double> runner_seconds_;
};

std::vector<PlannedGroup> before_planning(std::vector<PlannedGroup> groups) {
  for (PlannedGroup& group : groups) group.slices = 0;
  return groups;
}

std::vector<PlannedGroup> with_ample_memory(const std::vector<PlannedGroup>& groups) {
  std::map<const GroupCosts*, std::shared_ptr<const GroupCosts>> changed;
  std::vector<PlannedGroup> result = groups;
  for (PlannedGroup& group : result) {
    auto& costs = changed[group.costs.get()];
    if (!costs) costs = std::make_shared<const GroupCosts>(group.costs->with_ample_memory());
    group.costs = costs;
  }
  return result;
}

/// What could shorten the group's jobs, or "".
std::string advice_for(const PlannedGroup& group) {
  const GroupCosts& costs = *group.costs;
  if (group.rows.front()->is_companion() || costs.is_guess()) return {};
  const int slices = std::max(group.slices, 1);
  AssignedFile longest_file;
  double compiling = 0;
  for (const Share& share : balance(costs.record(), slices)) {
    compiling = std::max(compiling, seconds_to_compile(share, costs.record()));
    for (const AssignedFile& file : share) {
      if (longest_file.cost == nullptr || file.seconds() > longest_file.seconds()) longest_file = file;
    }
  }
  if (longest_file.cost == nullptr || compiling < costs.build_seconds(true)) return {};
  if (longest_file.seconds() > notable_gain * compiling)
    return fmt::format("; {} alone takes {}", longest_file.cost->source,
                       human_duration(longest_file.seconds()));
  return is_automatic(group) ? "" : fmt::format("; set `slices: auto` for the wheel `{}`", group.wheel());
}

std::string chain_text(const ReleasePlan& plan) {
  Strings names;
  for (const std::size_t stage : plan.playback.critical_path) {
    const std::string& name = plan.stages[stage].name;
    if (!contains(names, name)) names.push_back(name);
  }
  const auto seconds_on_chain = [&](const PlannedGroup& group) {
    return contains(names, group.wheel()) ? longest(group.costs->slice_seconds(group.slices)) +
                                                group.costs->build_seconds(group.slices > 0)
                                          : 0;
  };
  const auto slowest = std::ranges::max_element(plan.groups, {}, seconds_on_chain);
  return "the longest chain of jobs: " + join(names, ", ") +
         (slowest == plan.groups.end() ? "" : advice_for(*slowest));
}

}  // namespace

ReleasePlan plan_release(const matrix::ReleaseMatrix& release, const ReleaseSettings& settings) {
  return SlicePlanner(release, groups_with_costs(release, settings),
                      release.expansion->file->workflow.max_jobs)
      .plan(settings.timeout_seconds);
}

Limit limit_of(const ReleasePlan& plan, const matrix::ReleaseMatrix& release,
               const ReleaseSettings& settings) {
  const auto seconds_with = [&](std::vector<PlannedGroup> groups, int max_jobs) {
    return SlicePlanner(release, before_planning(std::move(groups)), max_jobs)
        .plan(settings.timeout_seconds)
        .playback.elapsed_seconds;
  };
  const double notable = notable_gain * plan.playback.elapsed_seconds;
  if (const double seconds = seconds_with(plan.groups, 3 * plan.max_jobs); seconds < notable) {
    return {LimitKind::max_jobs,
            fmt::format("the {} jobs that the account runs at once; with {} it would take {}", plan.max_jobs,
                        3 * plan.max_jobs, human_duration(seconds))};
  }
  if (const double seconds = seconds_with(with_ample_memory(plan.groups), plan.max_jobs); seconds < notable) {
    return {LimitKind::memory, "the runners' memory; with enough for a compiler on each core it would take " +
                                   human_duration(seconds)};
  }
  return {LimitKind::chain, chain_text(plan)};
}

}  // namespace tebuild::environment
