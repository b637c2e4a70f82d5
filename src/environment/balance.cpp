#include "tebuild/environment/balance.hpp"

#include <algorithm>
#include <limits>
#include <list>
#include <map>
#include <set>
#include <tuple>

namespace tebuild::environment {
namespace {

/// The wrapper's own work for a file, which is not in its cost.
constexpr double wrapper_seconds = 0.02;
/// nvcc's passes over the host code take about this part of the time of one GPU target.
constexpr double host_passes = 0.2;
constexpr double deadline_step = 1.03;

int compilers_of(const CostRecord& record) {
  return std::max(record.job.cores > 0 ? record.job.cores : record.jobs, 1);
}

std::uint64_t memory_of(const AssignedFile& file) {
  return file.cost->peak_memory * static_cast<std::uint64_t>(file.threads);
}

/// The fewest threads with which the file takes at most `seconds`, or else as little as it can.
AssignedFile with_threads(const FileCost& file, double seconds, int most, std::uint64_t memory) {
  AssignedFile best{&file};
  for (int threads = 2; threads <= std::min(most, file.gpu_targets) && best.seconds() > seconds; ++threads) {
    const AssignedFile more{&file, threads};
    if (memory > 0 && memory_of(more) > memory) break;
    if (more.seconds() < best.seconds()) best = more;
  }
  return best;
}

/// The compiles that run on one machine, as the wrapper's job slots admit them.
class Compilers {
 public:
  explicit Compilers(const CostRecord& record) : cores_(compilers_of(record)), room_(record.job.memory) {}

  double now() const { return now_; }
  double end() const { return running_.empty() ? now_ : running_.rbegin()->first; }
  bool is_full() const { return threads_ >= cores_; }
  bool has_room_for(const AssignedFile& file) const {
    return running_.empty() ||
           (threads_ + file.threads <= cores_ && (room_ == 0 || memory_ + memory_of(file) <= room_));
  }

  void start(const AssignedFile& file, double overhead = 0) {
    running_.emplace(now_ + file.seconds() + overhead, file);
    threads_ += file.threads;
    memory_ += memory_of(file);
  }

  /// At least one compile must be running.
  void wait_for_next_end() {
    for (now_ = running_.begin()->first; !running_.empty() && running_.begin()->first <= now_;) {
      const AssignedFile ended = running_.extract(running_.begin()).mapped();
      threads_ -= ended.threads;
      memory_ -= memory_of(ended);
    }
  }

 private:
  int cores_;
  std::uint64_t room_;
  std::multimap<double, AssignedFile> running_;  // by the time at which each ends
  double now_ = 0;
  int threads_ = 0;
  std::uint64_t memory_ = 0;
};

struct Schedule {
  std::vector<Share> shares;
  double end = 0;
};

/// The machine that is free first takes the longest file that it has room for, with the threads to end by
/// `deadline`.
Schedule schedule_for(double deadline, std::list<const FileCost*> files, const CostRecord& record, int slices,
                      int most_threads) {
  Schedule schedule{std::vector<Share>(static_cast<std::size_t>(slices))};
  std::vector<Compilers> machines(schedule.shares.size(), Compilers(record));
  std::vector<double> work(machines.size());
  std::set<std::tuple<double, double, std::size_t>> turns;  // the time, the work so far and the machine
  for (std::size_t i = 0; i < machines.size(); ++i) turns.emplace(0, 0, i);
  while (!files.empty()) {
    const std::size_t i = std::get<2>(turns.extract(turns.begin()).value());
    Compilers& machine = machines[i];
    const auto assigned = [&](const FileCost* file) {
      return with_threads(*file, deadline - machine.now(), most_threads, record.job.memory);
    };
    const auto fits = [&](const FileCost* file) { return machine.has_room_for(assigned(file)); };
    if (const auto next = machine.is_full() ? files.end() : std::ranges::find_if(files, fits);
        next == files.end()) {
      machine.wait_for_next_end();
    } else {
      machine.start(schedule.shares[i].emplace_back(assigned(*next)), wrapper_seconds);
      work[i] += (*next)->seconds + wrapper_seconds;
      schedule.end = std::max(schedule.end, machine.end());
      files.erase(next);
    }
    turns.emplace(machine.now(), work[i], i);
  }
  return schedule;
}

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
  std::list<const FileCost*> files;
  double least = fair_seconds;
  for (const FileCost& file : record.files) {
    files.push_back(&file);
    least = std::max(least, with_threads(file, 0, most_threads, record.job.memory).seconds());
  }
  files.sort([](const FileCost* a, const FileCost* b) {
    return std::tie(b->seconds, a->name) < std::tie(a->seconds, b->name);
  });
  Schedule best = schedule_for(std::numeric_limits<double>::infinity(), files, record, slices, 1);
  // Threads shorten a file but leave gaps, so each deadline that might end sooner is tried.
  const bool can_use_threads = most_threads > 1 && std::ranges::any_of(files, [](const FileCost* file) {
                                 return file->gpu_targets > 1;
                               });
  for (double deadline = std::max(least, 1.0); can_use_threads && deadline * deadline_step < best.end;
       deadline *= deadline_step) {
    if (Schedule tried = schedule_for(deadline, files, record, slices, most_threads); tried.end < best.end)
      best = std::move(tried);
  }
  return std::move(best.shares);
}

double seconds_to_compile(const Share& share, const CostRecord& record) {
  Compilers machine(record);
  for (const AssignedFile& file : share) {
    while (!machine.has_room_for(file)) machine.wait_for_next_end();
    machine.start(file);
  }
  return machine.end();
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
