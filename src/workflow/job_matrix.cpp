#include "tebuild/workflow/job_matrix.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "tebuild/base/log.hpp"
#include "tebuild/model/manifest.hpp"
#include "tebuild/model/nightly.hpp"
#include "tebuild/workflow/layout.hpp"

namespace tebuild::workflow {
namespace {

using environment::PlannedGroup;
using RowJson = nlohmann::ordered_json;

/// GitHub gives a repository 10 GB for caches, and one run may fill this much.
constexpr std::uint64_t room_for_caches = 9'000'000'000;

/// The size at which all caches of one run fit together. A sliced group saves only one cache, since each
/// of its jobs has all objects.
std::uint64_t room_for_one_cache(const matrix::Expansion& expansion) {
  matrix::Rows all;
  for (const model::Target& target : expansion.targets()) {
    if (!target.is_companion() && !model::follows_nightly(target) &&
        !(target.recipe && !target.recipe->prebuilt.empty()))
      all.push_back(&target);
  }
  std::size_t caches = 0;
  for (const environment::RowGroup& group : environment::groups_of(*expansion.file, all))
    caches += group.sliced != nullptr ? 1 : group.rows.size();
  return room_for_caches / std::max<std::size_t>(caches, 1);
}

/// The rows of a planned release's jobs. Beside its wheels, a job fetches the artifacts that match `takes`,
/// and uploads `gives`: each is a cache folder with objects, costs or a list of files.
class JobRows {
 public:
  JobRows(const matrix::ReleaseMatrix& release, const environment::ReleaseSettings& settings)
      : release_(release),
        plan_(environment::plan_release(release, settings)),
        evaluator_(*release.expansion->file),
        room_(std::to_string(room_for_one_cache(*release.expansion))) {
    for (const PlannedGroup& group : plan_.groups) {
      for (const model::Target* row : group.rows) group_of_[row->id] = &group;
    }
    if (plan_.slices_left_out > 0)
      log::warning(
          "a wheel's slices are more than the 256 jobs of one GitHub matrix, so some rows get fewer");
  }

  RowJson builds(const matrix::Rows& rows) {
    RowJson jobs = RowJson::array();
    for (const model::Target* row : rows) {
      if (!group_of_.contains(row->id)) continue;  // it is prebuilt
      const PlannedGroup& group = *group_of_.at(row->id);
      const bool is_first = row->id == group.rows.front()->id;
      // Tomorrow's torch has no use for today's objects, which would displace those that a release can use.
      const bool saves = (group.sliced == nullptr || is_first) && !model::follows_nightly(*row);
      const std::string size = row->is_companion() ? "100MB" : saves ? room_ : "";
      jobs.push_back(row_with(*row, {{"name", row->id},
                                     {"ids", row->id},
                                     {"group", group.name},
                                     {"shares", group.rows.size() > 1},
                                     {"sliced", group.sliced != nullptr},
                                     {"cache-size", size},
                                     {"takes", fmt::format("@(costs|slice-{}-*)", group.name)},
                                     {"gives", is_first ? "costs-" + group.name : ""}}));
    }
    return jobs;
  }

  RowJson lists(const std::string& wheel) {
    RowJson jobs = RowJson::array();
    for (const PlannedGroup& group : plan_.groups) {
      if (group.wheel() == wheel && group.lists_files)
        jobs.push_back(slice_row(group, {group.rows.front()->id}, "list", "costs", "list-" + group.name));
    }
    return jobs;
  }

  /// A late slice starts from what its first try compiled.
  RowJson slices(const std::string& wheel, bool is_late) {
    RowJson jobs = RowJson::array();
    for (const PlannedGroup& group : plan_.groups) {
      for (int number = 1; group.wheel() == wheel && number <= group.slices; ++number) {
        Strings ids(group.costs->slice_rows(group.slices).at(static_cast<std::size_t>(number) - 1));
        for (std::size_t i = 0; i < ids.size(); ++i) ids[i] = group.rows[i]->id;
        const std::string first = fmt::format("slice-{}-{}", group.name, number);
        RowJson row = slice_row(group, ids, fmt::format("{}/{}", number, group.slices),
                                is_late ? "@(costs|list-*|" + first + ")" : "@(costs|list-*)",
                                is_late ? first + "-late" : first);
        row["_tebuild"]["number"] = number;
        if (is_late) row["_tebuild"]["name"] = row["_tebuild"]["name"].get<std::string>() + "-late";
        jobs.push_back(std::move(row));
      }
    }
    return jobs;
  }

  /// Reports the mistakes of the templates under `row:`.
  void stop_on_errors() { evaluator_.stop_on_errors({"empty-axis", "no-rows"}); }

 private:
  RowJson slice_row(const PlannedGroup& group, const Strings& ids, const std::string& slice,
                    const std::string& takes, const std::string& gives) {
    return row_with(*group.rows.front(), {{"name", ids.front() + " " + slice},
                                          {"ids", join(ids, " ")},
                                          {"group", group.name},
                                          {"shares", true},
                                          {"slice", slice},
                                          {"takes", takes},
                                          {"gives", gives}});
  }

  /// An sdist's job needs the cores of the row that proves it.
  RowJson companion_row(const model::Target& target) const {
    const model::Target* proof = matrix::row_to_prove(release_, target, arch_of_job(target));
    Strings needs = proof == nullptr ? Strings() : proof->needs;
    std::erase_if(needs, [&](const std::string& id) {
      const auto need = std::ranges::find(release_.universe, id, &model::Target::id);
      return need == release_.universe.end() || need->is_companion();
    });
    const Strings labels = split(target.runner, ',');
    return {{"id", target.id},
            {"runner", labels.size() == 1 ? RowJson(labels[0]) : RowJson(labels)},
            {"needs", needs}};
  }

  RowJson row_with(const model::Target& target, RowJson details) {
    RowJson row = target.is_companion()
                      ? companion_row(target)
                      : RowJson::parse(matrix::matrix_json(evaluator_, {&target})).at("include").at(0);
    row["_tebuild"] = std::move(details);
    return row;
  }

  const matrix::ReleaseMatrix& release_;
  environment::ReleasePlan plan_;
  matrix::Evaluator evaluator_;
  std::string room_;
  std::map<std::string, const PlannedGroup*> group_of_;  // by the id of a row
};

matrix::Rows rows_of_job(const matrix::ReleaseMatrix& release, const BuildJob& job) {
  matrix::Rows rows;
  for (const model::Target& target : release.targets) {
    if (target.recipe->name == job.wheel) rows.push_back(&target);
  }
  return job.shard.empty() ? rows : matrix::shard(rows, job.shard);
}

RowJson test_rows(const matrix::ReleaseMatrix& release, const TestJob& job) {
  RowJson jobs = RowJson::array();
  for (const model::Target* row : rows_of_job(release, job.build)) {
    Strings ids = {row->id};
    for (const model::Target* need : tested_with(release, *row)) ids.push_back(need->id);
    for (const std::string& runner : row->recipe->prebuilt.empty() ? row->test_runners : Strings()) {
      jobs.push_back({{"id", row->id},
                      {"runner", split(runner, ',')},
                      {"_tebuild",
                       {{"name", fmt::format("Test {} on {}", row->id, runner)},
                        {"labels", runner},
                        {"takes", "wheel-@(" + join(ids, "|") + ")"},
                        {"gives", fmt::format("tested-{}-{}", row->id, model::short_digest_of(runner))}}}});
    }
  }
  return jobs;
}

}  // namespace

std::string planned_matrices(const matrix::ReleaseMatrix& release, const Strings& jobs,
                             const environment::ReleaseSettings& settings) {
  const WorkflowLayout layout = layout_of(release.file);
  const char* update = "run `tebuild workflow`, and commit the result";
  JobRows rows(release, settings);
  RowJson matrices = RowJson::object();
  const auto add = [&](const std::string& id, RowJson include) {
    if (include.size() > matrix::github_job_limit) {
      throw Error(fmt::format("the job {} would have {} rows, and GitHub allows 256", id, include.size()),
                  "select fewer rows");
    }
    if (!include.empty() && contains(jobs, id)) matrices[id] = {{"include", std::move(include)}};
  };
  for (const SliceJob& job : layout.slice_jobs) {
    if (!contains(jobs, job.id))
      log::warning("the workflow has no job for the slices of `{}`; {}", job.wheel, update);
    add(job.list_id, rows.lists(job.wheel));
    add(job.id, rows.slices(job.wheel, false));
    add(job.late_id, rows.slices(job.wheel, true));
  }
  for (const BuildJob& job : layout.jobs) {
    RowJson include = rows.builds(rows_of_job(release, job));
    if (!include.empty() && !contains(jobs, job.id))
      throw Error(fmt::format("the workflow has no job {} for the rows of `{}`", job.id, job.wheel), update);
    add(job.id, std::move(include));
  }
  for (const TestJob& job : layout.test_jobs) {
    RowJson include = test_rows(release, job);
    if (!include.empty() && !contains(jobs, job.id))
      throw Error(fmt::format("the workflow has no job {} for `test.runners`", job.id), update);
    add(job.id, std::move(include));
  }
  rows.stop_on_errors();
  return matrices.dump();
}

JobMatrix job_matrix(JobKind kind, const matrix::ReleaseMatrix& whole, const matrix::Rows& rows,
                     const environment::ReleaseSettings& settings) {
  JobRows planned(whole, settings);
  RowJson jobs = RowJson::array();
  if (kind == JobKind::build) jobs = planned.builds(rows);
  std::set<std::string> wheels;
  for (const model::Target* row : rows) {
    if (kind != JobKind::slices || !row->recipe || !wheels.insert(row->recipe->name).second) continue;
    for (RowJson& job : planned.slices(row->recipe->name, false)) jobs.push_back(std::move(job));
  }
  planned.stop_on_errors();
  return {RowJson{{"include", jobs}}.dump(), jobs.size()};
}

}  // namespace tebuild::workflow
