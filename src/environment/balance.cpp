#include "tebuild/environment/balance.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace tebuild::environment {
namespace {

/// Leaves time for the last job within an hour.
constexpr double slice_target_seconds = 20 * 60;
constexpr int slices_without_record = 8;
constexpr double most_automatic_slices = 64;
/// The wrapper's own work for a file, which is not in its cost.
constexpr double wrapper_seconds = 0.2;

/// On one machine with `jobs` compilers at once.
double seconds_to_compile(const FileCosts& files, int jobs) {
  double total = 0;
  double longest = 0;
  for (const FileCost& file : files) {
    total += file.seconds;
    longest = std::max(longest, file.seconds);
  }
  return std::max(total / std::max(jobs, 1), longest);
}

}  // namespace

std::vector<FileCosts> balance(FileCosts files, int slices) {
  std::ranges::sort(files, [](const FileCost& a, const FileCost& b) {
    return std::tie(b.seconds, a.name) < std::tie(a.seconds, b.name);
  });
  std::vector<FileCosts> shares(static_cast<std::size_t>(slices));
  std::vector<double> loads(shares.size());
  for (FileCost& file : files) {
    const auto least = static_cast<std::size_t>(std::ranges::min_element(loads) - loads.begin());
    loads[least] += file.seconds + wrapper_seconds;
    shares[least].push_back(std::move(file));
  }
  return shares;
}

std::vector<FileCosts> deal(std::vector<agent::Compile> compiles, int slices) {
  std::ranges::sort(compiles, {}, &agent::Compile::name);
  const auto is_same = [](const agent::Compile& a, const agent::Compile& b) { return a.name == b.name; };
  compiles.erase(std::unique(compiles.begin(), compiles.end(), is_same), compiles.end());
  // The size of a source is a weak hint of its cost, so the rounds go forwards and backwards in turn.
  std::ranges::stable_sort(compiles, [](const agent::Compile& a, const agent::Compile& b) {
    return std::tie(b.compiler, b.size) < std::tie(a.compiler, a.size);
  });
  std::vector<FileCosts> shares(static_cast<std::size_t>(slices));
  for (std::size_t i = 0; i < compiles.size(); ++i) {
    const std::size_t place = i % shares.size();
    const bool is_backwards = i / shares.size() % 2 == 1;
    shares[is_backwards ? shares.size() - 1 - place : place].push_back(
        {compiles[i].name, compiles[i].source});
  }
  return shares;
}

double longest_job_seconds(const CostRecord& record, int slices) {
  double longest = 0;
  for (const FileCosts& share : balance(record.files, slices))
    longest = std::max(longest, seconds_to_compile(share, record.jobs));
  return longest + record.fixed_seconds;
}

double elapsed_seconds(const CostRecord& record, int slices) {
  return longest_job_seconds(record, slices) + (slices > 1 ? record.fixed_seconds : 0);
}

int slice_count(const model::Recipe& recipe, const CostRecord& record) {
  if (recipe.slices.text != "auto") return std::max(1, static_cast<int>(recipe.slices.value));
  if (record.files.empty()) return slices_without_record;
  // No slice ends before its longest file.
  const double seconds =
      std::max(slice_target_seconds, std::ranges::max(record.files, {}, &FileCost::seconds).seconds);
  const double needed = std::ceil(record.total_seconds() / (seconds * std::max(record.jobs, 1)));
  return static_cast<int>(std::clamp(needed, 1.0, most_automatic_slices));
}

}  // namespace tebuild::environment
