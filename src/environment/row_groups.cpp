#include "tebuild/environment/row_groups.hpp"

#include <algorithm>
#include <limits>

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

Share reading_python(Share share) {
  std::erase_if(share, [](const AssignedFile& file) { return !file.cost->reads_python; });
  return share;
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
      knows_shares_(!is_guess_ && record_.job.cores > 0 && cores <= 0),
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
  simulate_unsliced();
}

GroupCosts GroupCosts::with_ample_memory() const {
  GroupCosts ample = *this;
  if (record_.job.memory > 0) ample.record_.job.memory = std::numeric_limits<std::uint64_t>::max();
  ample.slices_.clear();
  ample.simulate_unsliced();
  return ample;
}

void GroupCosts::simulate_unsliced() {
  const JobTimes& job = record_.job;
  const Share all = balance(record_, 1).front();
  unsliced_seconds_ = is_guess_ ? guessed_seconds_ / job.cores : seconds_to_compile(all, record_);
  if (const double seconds = seconds_to_compile(reading_python(all), record_);
      knows_shares_ && seconds < job.slice_seconds - job.runner_seconds) {
    seconds_left_to_row_ = seconds;
  }
}

double GroupCosts::cpu_seconds(bool has_slices) const {
  const auto rows = static_cast<double>(rows_);
  if (is_guess_) return guessed_seconds_ * (has_slices ? 1 : rows);
  double seconds = 0;
  for (const FileCost& file : record_.files)
    seconds += file.seconds * (has_slices && !file.reads_python ? 1 : rows);
  return seconds;
}

double GroupCosts::build_seconds(bool follows_slices, std::size_t row) const {
  const double left = row == 0 ? 0 : seconds_left_to_row_.value_or(0);
  return record_.job.whole_seconds + (follows_slices ? left : unsliced_seconds_);
}

const GroupCosts::Slices& GroupCosts::slices(int count) const {
  const auto [entry, is_new] = slices_.try_emplace(count);
  if (!is_new || count == 0) return entry->second;
  const JobTimes& job = record_.job;
  for (const Share& share : balance(record_, count)) {
    const double first = is_guess_ ? unsliced_seconds_ / count : seconds_to_compile(share, record_);
    const Share again = reading_python(share);
    const std::size_t rows = seconds_left_to_row_ || (knows_shares_ && again.empty()) ? 1 : rows_;
    const double each_further = job.slice_seconds - job.runner_seconds + seconds_to_compile(again, record_);
    entry->second.rows.push_back(rows);
    entry->second.seconds.push_back(job.slice_seconds + first + static_cast<double>(rows - 1) * each_further);
  }
  return entry->second;
}

}  // namespace tebuild::environment
