#include "tebuild/environment/costs.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <fstream>
#include <map>
#include <numeric>

#include "tebuild/sys/files.hpp"

namespace tebuild::environment {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(FileCost, name, source, seconds, peak_memory, size,
                                                gpu_targets, reads_python, memory_levels)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(JobTimes, cores, memory, runner_seconds, slice_seconds,
                                                whole_seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(CostRecord, recorded, fixed_seconds, jobs, files, gpu_targets,
                                                is_listing, job)

namespace {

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

std::span<const std::uint64_t> FileCost::levels() const {
  return memory_levels.empty() ? std::span(&peak_memory, 1) : std::span(memory_levels);
}

std::uint64_t FileCost::usual_memory() const {
  const std::span<const std::uint64_t> all = levels();
  return std::accumulate(all.begin(), all.end(), std::uint64_t{0}) / all.size();
}

double CostRecord::total_seconds() const {
  double total = 0;
  for (const FileCost& file : files) total += file.seconds;
  return total;
}

CostFiles cost_files(const fs::path& cache, const model::Project& project, const model::Target& target,
                     bool rehearsal) {
  const std::string& wheel = target.recipe->name;
  const std::string own = agent::short_digest(
      {project.name, wheel, target.values.get("arch"), target.cuda(), sm_names(target.sm())});
  // A row without CUDA compiles other files than one with it.
  const std::string of_wheel = "wheel-" + agent::short_digest({project.name, wheel, target.cuda().empty()});
  const char* end = rehearsal ? "-rehearsal.json" : ".json";
  return {cache / "ccache/costs" / (own + end), cache / "ccache/costs" / (of_wheel + end)};
}

CostRecord read_costs(const fs::path& file) {
  std::ifstream stream(file);
  if (!stream) return {};
  try {
    return agent::Json::parse(stream).get<CostRecord>();
  } catch (const std::exception&) {
    return {};
  }
}

void write_costs(const fs::path& file, const CostRecord& record) {
  sys::write_file(file, agent::json_text(record));
}

CostRecord expected_costs(const CostFiles& files, const model::Target& target) {
  if (CostRecord own = read_costs(files.own); own.recorded > 0) return own;
  CostRecord record = read_costs(files.of_wheel);
  if (record.gpu_targets <= 0 || target.sm().empty()) return record;
  const double factor = static_cast<double>(target.sm().size()) / record.gpu_targets;
  for (FileCost& file : record.files) {
    if (file.gpu_targets == 0) continue;
    file.seconds *= factor;
    file.gpu_targets = static_cast<int>(std::ceil(file.gpu_targets * factor));
  }
  return record;
}

CostRecord costs_of(const std::vector<agent::Compile>& compiles, double fixed_seconds, int jobs) {
  std::map<std::string, FileCost> by_name;
  const double lost = seconds_lost_to_text(compiles);
  for (const agent::Compile& one : compiles) {
    const double seconds = one.seconds - (one.precompiled == "pending" ? lost : 0);
    if (!one.uncached.empty()) continue;
    by_name[one.name] = {one.name, one.source,      seconds,          one.peak_memory,
                         one.size, one.gpu_targets, one.reads_python, one.memory_levels};
  }
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  CostRecord record{std::chrono::duration_cast<std::chrono::milliseconds>(now).count(), fixed_seconds, jobs};
  for (const auto& [name, file] : by_name) record.files.push_back(file);
  return record;
}

CostRecord listing_of(std::vector<agent::Compile> compiles) {
  constexpr double weight_of_gpu_target = 10;
  constexpr double large_source = 1e6;
  for (agent::Compile& one : compiles) {
    const auto size = static_cast<double>(one.size);
    one.seconds = one.compiler == "nvcc" ? weight_of_gpu_target * std::max(one.gpu_targets, 1) : 1;
    one.seconds += size / (size + large_source) / 10;
  }
  CostRecord record = costs_of(compiles, 0, 1);
  record.is_listing = true;
  return record;
}

}  // namespace tebuild::environment
