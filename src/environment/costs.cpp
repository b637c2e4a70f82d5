#include "tebuild/environment/costs.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <fstream>
#include <map>
#include <tuple>

#include "tebuild/sys/files.hpp"

namespace tebuild::environment {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FileCost, name, source, seconds, peak_memory, size)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CostRecord, recorded, fixed_seconds, jobs, files)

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

/// What a file loses by starting before the headers of `precompile` are ready. In a slice, others will.
double seconds_lost_to_text(const std::vector<agent::Compile>& compiles) {
  std::vector<double> ready;
  std::vector<double> pending;
  for (const agent::Compile& one : compiles) {
    if (!one.precompiled.empty()) (one.precompiled == "ready" ? ready : pending).push_back(one.seconds);
  }
  if (ready.empty() || pending.empty()) return 0;
  std::ranges::sort(ready);
  // The pending files may all be long ones, so at most a typical file's time is taken off.
  return std::clamp(std::ranges::min(pending) - ready.front(), 0.0, ready[ready.size() / 2]);
}

}  // namespace

double CostRecord::total_seconds() const {
  double total = 0;
  for (const FileCost& file : files) total += file.seconds;
  return total;
}

fs::path costs_file(const fs::path& cache, const model::Project& project, const model::Target& target,
                    bool rehearsal) {
  const std::string name = agent::short_digest(
      {project.name, target.recipe->name, target.values.get("arch"), target.cuda(), sm_names(target.sm())});
  return cache / "ccache/costs" / (name + (rehearsal ? "-rehearsal.json" : ".json"));
}

CostRecord read_costs(const fs::path& file) {
  try {
    return agent::Json::parse(std::ifstream(file)).get<CostRecord>();
  } catch (const std::exception&) {
    return {};
  }
}

void write_costs(const fs::path& file, const CostRecord& record) {
  sys::write_file(file, agent::json_text(record));
}

CostRecord costs_of(const std::vector<agent::Compile>& compiles, double fixed_seconds, int jobs) {
  std::map<std::string, FileCost> by_name;
  const double lost = seconds_lost_to_text(compiles);
  for (const agent::Compile& one : compiles) {
    const double seconds = one.seconds - (one.precompiled == "pending" ? lost : 0);
    if (one.uncached.empty()) by_name[one.name] = {one.name, one.source, seconds, one.peak_memory, one.size};
  }
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  CostRecord record{std::chrono::duration_cast<std::chrono::milliseconds>(now).count(), fixed_seconds, jobs};
  for (const auto& [name, file] : by_name) record.files.push_back(file);
  return record;
}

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
