#include "tebuild/environment/balance.hpp"

#include <algorithm>
#include <map>
#include <tuple>

namespace tebuild::environment {
namespace {

/// The wrapper's own work for a file, which is not in its cost.
constexpr double wrapper_seconds = 0.02;
/// nvcc's passes over the host code take about this part of the time of one GPU target.
constexpr double host_passes = 0.2;

int compilers_of(const CostRecord& record) {
  return std::max(record.job.cores > 0 ? record.job.cores : record.jobs, 1);
}

/// The fewest threads with which the file ends within `fair_seconds`, or else as soon as it can.
AssignedFile with_threads(const FileCost& file, double fair_seconds, int most, std::uint64_t memory) {
  AssignedFile best{&file};
  for (int threads = 2; threads <= std::min(most, file.gpu_targets) && best.seconds() > fair_seconds;
       ++threads) {
    if (memory > 0 && file.peak_memory * static_cast<std::uint64_t>(threads) > memory) break;
    if (const AssignedFile more{&file, threads}; more.seconds() < best.seconds()) best = more;
  }
  return best;
}

/// When each core of one slice becomes free, in rising order.
struct Cores {
  std::vector<double> free_at;
  double work = 0;

  double start_of(const AssignedFile& file) const {
    return free_at[static_cast<std::size_t>(file.threads) - 1];
  }
  void take(const AssignedFile& file) {
    std::fill_n(free_at.begin(), file.threads, start_of(file) + file.seconds() + wrapper_seconds);
    std::ranges::sort(free_at);
    work += file.cost->seconds + wrapper_seconds;
  }
};

}  // namespace

double AssignedFile::seconds() const {
  if (threads == 1) return cost->seconds;
  const int rounds = (cost->gpu_targets + threads - 1) / threads;
  return cost->seconds * (host_passes + rounds) / (host_passes + cost->gpu_targets);
}

std::vector<Share> balance(const CostRecord& record, int slices) {
  const int compilers = compilers_of(record);
  const double fair_seconds = record.total_seconds() / (static_cast<double>(slices) * compilers);
  // Without a table, a build has threads only for the cores that too few files leave idle.
  const int most_threads =
      slices > 1 ? compilers : compilers / std::max(static_cast<int>(record.files.size()), 1);
  Share files;
  for (const FileCost& file : record.files)
    files.push_back(with_threads(file, fair_seconds, most_threads, record.job.memory));
  std::ranges::sort(files, [](const AssignedFile& a, const AssignedFile& b) {
    return std::tie(b.cost->seconds, a.cost->name) < std::tie(a.cost->seconds, b.cost->name);
  });
  std::vector<Share> shares(static_cast<std::size_t>(slices));
  std::vector<Cores> machines(shares.size(), {std::vector<double>(static_cast<std::size_t>(compilers))});
  double end = fair_seconds;
  for (const AssignedFile& file : files) {
    const auto end_with = [&](const Cores& cores) {
      return std::max(end, cores.start_of(file) + file.seconds());
    };
    const auto soonest = std::ranges::min_element(
        machines, {}, [&](const Cores& cores) { return std::pair(end_with(cores), cores.work); });
    end = end_with(*soonest);
    soonest->take(file);
    shares[static_cast<std::size_t>(soonest - machines.begin())].push_back(file);
  }
  return shares;
}

double seconds_to_compile(const Share& share, const CostRecord& record) {
  const auto memory_of = [](const AssignedFile& file) {
    return file.cost->peak_memory * static_cast<std::uint64_t>(file.threads);
  };
  std::multimap<double, const AssignedFile*> running;  // by the time at which each ends
  double now = 0;
  int threads = 0;
  std::uint64_t memory = 0;
  for (const AssignedFile& file : share) {
    threads += file.threads;
    memory += memory_of(file);
    while (!running.empty() &&
           (threads > compilers_of(record) || (record.job.memory > 0 && memory > record.job.memory))) {
      const auto [end, ended] = *running.begin();
      running.erase(running.begin());
      now = std::max(now, end);
      threads -= ended->threads;
      memory -= memory_of(*ended);
    }
    running.emplace(now + file.seconds(), &file);
  }
  return running.empty() ? 0 : running.rbegin()->first;
}

double longest_job_seconds(const CostRecord& record, int slices) {
  double longest = 0;
  for (const Share& share : balance(record, slices))
    longest = std::max(longest, seconds_to_compile(share, record));
  return longest + record.fixed_seconds;
}

double elapsed_seconds(const CostRecord& record, int slices) {
  return longest_job_seconds(record, slices) + (slices > 1 ? record.fixed_seconds : 0);
}

}  // namespace tebuild::environment
