#include "tebuild/workflow/job_matrix.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "tebuild/base/log.hpp"
#include "tebuild/environment/balance.hpp"
#include "tebuild/environment/costs.hpp"
#include "tebuild/workflow/layout.hpp"

namespace tebuild::workflow {
namespace {

using RowJson = nlohmann::ordered_json;

/// GitHub gives a repository 10 GB for caches, and one run may fill this much.
constexpr std::uint64_t room_for_caches = 9'000'000'000;

/// Rows that differ only in Python, and so share objects.
struct RowGroup {
  std::string name;
  matrix::Rows rows;
  const model::Target* sliced = nullptr;  // the first row that has `slices`
};

std::string group_name(const config::ReleaseFile& file, const model::Target& target) {
  agent::Json keys = {target.recipe ? target.recipe->name : "", target.runner};
  for (const auto& [key, value] : target.values.entries()) {
    const std::string root(model::root_key(key));
    // A derived key follows from the others, Python among them.
    if (root != "python" && std::ranges::count(file.derive, root, &config::Derivation::key) == 0)
      keys.push_back({key, value});
  }
  return agent::short_digest(keys);
}

std::vector<RowGroup> groups_of(const config::ReleaseFile& file, const matrix::Rows& rows) {
  std::vector<RowGroup> groups;
  std::map<std::string, std::size_t> positions;
  for (const model::Target* row : rows) {
    const auto [position, is_new] = positions.emplace(group_name(file, *row), groups.size());
    if (is_new) groups.push_back({position->first});
    RowGroup& group = groups[position->second];
    group.rows.push_back(row);
    if (group.sliced == nullptr && row->recipe && !row->recipe->slices.text.empty()) group.sliced = row;
  }
  return groups;
}

/// The size at which all caches of one run fit together. A sliced group saves only one cache, since each
/// of its jobs has all objects.
std::uint64_t room_for_one_cache(const matrix::Expansion& expansion) {
  matrix::Rows all;
  for (const model::Target& target : expansion.targets()) {
    if (!target.is_companion() && !(target.recipe && !target.recipe->prebuilt.empty()))
      all.push_back(&target);
  }
  std::size_t caches = 0;
  for (const RowGroup& group : groups_of(*expansion.file, all))
    caches += group.sliced != nullptr ? 1 : group.rows.size();
  return room_for_caches / std::max<std::size_t>(caches, 1);
}

RowJson row_with(matrix::Evaluator& evaluator, const model::Target& target, RowJson details) {
  RowJson row = RowJson::parse(matrix::matrix_json(evaluator, {&target})).at("include").at(0);
  row["_tebuild"] = std::move(details);
  return row;
}

JobMatrix as_matrix(const RowJson& jobs) { return {RowJson{{"include", jobs}}.dump(), jobs.size()}; }

/// Takes slices from the group that has most, until all fit. A lone slice for a lone row only adds time.
void fit_into_one_matrix(const std::vector<RowGroup>& groups, std::vector<int>& counts) {
  const auto drop_if_useless = [&](std::size_t i) {
    if (counts[i] == 1 && groups[i].rows.size() == 1) counts[i] = 0;
  };
  const auto total = [&] {
    return static_cast<std::size_t>(std::accumulate(counts.begin(), counts.end(), 0));
  };
  for (std::size_t i = 0; i < counts.size(); ++i) drop_if_useless(i);
  if (total() > matrix::github_job_limit)
    log::warning("{} slices are more than the 256 jobs of one GitHub matrix, so some rows get fewer",
                 total());
  while (total() > matrix::github_job_limit) {
    const auto most = static_cast<std::size_t>(std::ranges::max_element(counts) - counts.begin());
    --counts[most];
    drop_if_useless(most);
  }
}

}  // namespace

JobMatrix build_matrix(matrix::Evaluator& evaluator, const matrix::Expansion& expansion,
                       const matrix::Rows& rows) {
  const std::vector<RowGroup> groups = groups_of(*expansion.file, matrix::selected_rows(expansion));
  std::map<const model::Target*, const RowGroup*> group_of;
  for (const RowGroup& group : groups) {
    for (const model::Target* row : group.rows) group_of[row] = &group;
  }
  const std::string room = std::to_string(room_for_one_cache(expansion));
  RowJson jobs = RowJson::array();
  for (const model::Target* row : rows) {
    const RowGroup& group = *group_of.at(row);
    const bool saves = group.sliced == nullptr || row == group.rows.front();
    jobs.push_back(row_with(evaluator, *row,
                            {{"group", group.name},
                             {"shares", group.rows.size() > 1},
                             {"sliced", group.sliced != nullptr},
                             {"cache-size", saves ? room : ""}}));
  }
  return as_matrix(jobs);
}

JobMatrix companion_matrix(const matrix::ReleaseMatrix& release) {
  RowJson jobs = RowJson::array();
  for (const model::Target& target : release.targets) {
    if (!target.is_companion() || !target.recipe->prebuilt.empty()) continue;
    const model::Target* proof = matrix::row_to_prove(release, target, arch_of_job(target));
    Strings needs = proof == nullptr ? Strings() : proof->needs;
    std::erase_if(needs, [&](const std::string& id) {
      const auto need = std::ranges::find(release.universe, id, &model::Target::id);
      return need == release.universe.end() || need->is_companion();
    });
    const Strings labels = split(target.runner, ',');
    jobs.push_back(
        {{"id", target.id},
         {"runner", labels.size() == 1 ? RowJson(labels[0]) : RowJson(labels)},
         {"needs", needs},
         {"_tebuild",
          {{"group", "companion"}, {"shares", false}, {"sliced", false}, {"cache-size", "100MB"}}}});
  }
  return as_matrix(jobs);
}

JobMatrix slice_matrix(matrix::Evaluator& evaluator, const matrix::Expansion& expansion,
                       const fs::path& cache) {
  std::vector<RowGroup> groups = groups_of(*expansion.file, matrix::selected_rows(expansion));
  std::erase_if(groups, [](const RowGroup& group) { return group.sliced == nullptr; });
  std::vector<int> counts;
  counts.reserve(groups.size());
  for (const RowGroup& group : groups) {
    const fs::path file = environment::cost_files(cache, expansion.file->project, *group.sliced, false).own;
    counts.push_back(environment::slice_count(*group.sliced->recipe, environment::read_costs(file)));
  }
  fit_into_one_matrix(groups, counts);
  RowJson jobs = RowJson::array();
  for (std::size_t i = 0; i < groups.size(); ++i) {
    Strings ids;
    for (const model::Target* row : groups[i].rows) ids.push_back(row->id);
    for (int number = 1; number <= counts[i]; ++number) {
      jobs.push_back(row_with(evaluator, *groups[i].rows.front(),
                              {{"group", groups[i].name},
                               {"ids", join(ids, " ")},
                               {"number", number},
                               {"slice", fmt::format("{}/{}", number, counts[i])}}));
    }
  }
  return as_matrix(jobs);
}

}  // namespace tebuild::workflow
