#include "tebuild/environment/row_groups.hpp"

#include <algorithm>

#include "tebuild/environment/balance.hpp"

namespace tebuild::environment {
namespace {

constexpr int hosted_cores = 4;
constexpr std::uint64_t hosted_memory = 14'500'000'000;  // of its 16 GB, for compilers
constexpr double usual_install_seconds = 120;
constexpr double usual_test_seconds = 60;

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

/// A wheel has slices because it is large, and then its GPU code is most of the work.
double guessed_cpu_seconds(const RowGroup& group) {
  constexpr double for_each_gpu_target = 100 * 60;
  constexpr double for_a_small_wheel = 10 * 60;  // or for the rehearsal that proves an sdist
  if (group.sliced == nullptr)
    return group.rows.front()->recipe->kind == model::WheelKind::pure ? 0 : for_a_small_wheel;
  return for_each_gpu_target * std::max(static_cast<double>(group.sliced->sm().size()), 0.5);
}

}  // namespace

std::vector<RowGroup> groups_of(const config::ReleaseFile& file, const matrix::Rows& rows) {
  std::vector<RowGroup> groups;
  std::map<std::string, std::size_t> positions;
  for (const model::Target* row : rows) {
    const auto [position, is_new] = positions.emplace(group_name(file, *row), groups.size());
    if (is_new) groups.push_back({position->first});
    RowGroup& group = groups[position->second];
    group.rows.push_back(row);
    if (group.sliced == nullptr && row->recipe && !row->is_companion() && !row->recipe->slices.text.empty())
      group.sliced = row;
  }
  return groups;
}

GroupCosts::GroupCosts(CostRecord record, const RowGroup& group, int cores)
    : record_(std::move(record)),
      rows_(group.rows.size()),
      is_guess_(record_.recorded == 0 || record_.is_listing),
      guessed_seconds_(guessed_cpu_seconds(group)) {
  JobTimes& job = record_.job;
  if (job.cores <= 0) {
    const double slice = hosted_runner_seconds + usual_install_seconds + record_.fixed_seconds;
    job = {hosted_cores, hosted_memory, hosted_runner_seconds, slice, slice + usual_test_seconds};
  }
  if (cores > 0) {  // `--jobs` lifts the limit on memory in a build too
    job.cores = cores;
    job.memory = 0;
  }
  unsliced_seconds_ = compile_seconds(1, 1).front();
}

std::vector<double> GroupCosts::compile_seconds(int count, std::size_t rows) const {
  std::vector<double> seconds;
  if (is_guess_) {
    seconds.assign(static_cast<std::size_t>(count), guessed_seconds_ / count / record_.job.cores);
    return seconds;
  }
  for (Share share : balance(record_, count)) {
    const double first = seconds_to_compile(share, record_);
    std::erase_if(share, [](const AssignedFile& file) { return !file.cost->reads_python; });
    seconds.push_back(first + static_cast<double>(rows - 1) * seconds_to_compile(share, record_));
  }
  return seconds;
}

double GroupCosts::cpu_seconds(bool has_slices) const {
  const auto rows = static_cast<double>(rows_);
  if (is_guess_) return guessed_seconds_ * (has_slices ? 1 : rows);
  double seconds = 0;
  for (const FileCost& file : record_.files)
    seconds += file.seconds * (has_slices && !file.reads_python ? 1 : rows);
  return seconds;
}

double GroupCosts::build_seconds(bool follows_slices) const {
  return record_.job.whole_seconds + (follows_slices ? 0 : unsliced_seconds_);
}

const std::vector<double>& GroupCosts::slice_seconds(int count) const {
  const auto [entry, is_new] = slices_.try_emplace(count);
  if (!is_new || count == 0) return entry->second;
  const JobTimes& job = record_.job;
  entry->second = compile_seconds(count, rows_);
  for (double& seconds : entry->second)
    seconds += job.runner_seconds + static_cast<double>(rows_) * (job.slice_seconds - job.runner_seconds);
  return entry->second;
}

}  // namespace tebuild::environment
