#include "tebuild/environment/balance.hpp"

#include <algorithm>
#include <limits>
#include <list>
#include <set>
#include <tuple>

namespace tebuild::environment {
namespace {

/// The wrapper's own work for a file, which is not in its cost.
constexpr double wrapper_seconds = 0.02;
constexpr double deadline_step = 1.03;
/// Full slices leave no slack for a wrong cost, so they must end in this part of the time of even ones.
constexpr double gain_of_filling = 0.98;

/// The fewest threads with which the file takes at most `seconds`, or else as little as it can.
AssignedFile with_threads(const FileCost& file, double seconds, int most, std::uint64_t memory) {
  AssignedFile best{&file};
  for (int threads = 2; threads <= std::min(most, file.gpu_targets) && best.seconds() > seconds; ++threads) {
    const AssignedFile more{&file, threads};
    const std::uint64_t others = file.usual_memory() * static_cast<std::uint64_t>(threads - 1);
    if (memory > 0 && others + file.peak_memory > memory) break;
    if (more.seconds() < best.seconds()) best = more;
  }
  return best;
}

double slot_seconds(const AssignedFile& file) { return file.seconds() * file.threads; }

struct Policy {
  double deadline = std::numeric_limits<double>::infinity();
  int most_threads = 1;
  bool fills = false;  // of the machines that are free together, one gets all that fits before the next
};

struct Schedule {
  std::vector<Share> shares;
  double end = std::numeric_limits<double>::infinity();
};

/// The machine that is free first takes the longest file that it has room for, with the threads to end by
/// the deadline.
Schedule schedule_for(const Policy& policy, std::list<const FileCost*> files, const CostRecord& record,
                      int slices) {
  std::vector<Share> shares(static_cast<std::size_t>(slices));
  std::vector<SimulatedMachine> machines(shares.size(), SimulatedMachine(record));
  std::vector<double> work(machines.size());
  const double most_work = policy.deadline * compilers_of(record);
  std::set<std::tuple<double, double, std::size_t>> turns;  // the time, a rank by work and the machine
  for (std::size_t i = 0; i < machines.size(); ++i) turns.emplace(0, 0, i);
  while (!files.empty()) {
    if (turns.empty()) return {};
    const std::size_t i = std::get<2>(turns.extract(turns.begin()).value());
    SimulatedMachine& machine = machines[i];
    const auto assigned = [&](const FileCost* file) {
      return with_threads(*file, policy.deadline - machine.now(), policy.most_threads, record.job.memory);
    };
    const auto fits = [&](const FileCost* file) {
      const AssignedFile tried = assigned(file);
      return (!policy.fills || work[i] + slot_seconds(tried) <= most_work) && machine.has_room_for(tried);
    };
    if (const auto next = machine.is_full() ? files.end() : std::ranges::find_if(files, fits);
        next != files.end()) {
      machine.start(shares[i].emplace_back(assigned(*next)), wrapper_seconds);
      work[i] += slot_seconds(shares[i].back()) + wrapper_seconds;
      files.erase(next);
    } else if (machine.is_idle()) {
      continue;
    } else {
      machine.advance();
    }
    turns.emplace(machine.now(), policy.fills ? -work[i] : work[i], i);
  }
  double end = 0;
  for (SimulatedMachine& machine : machines) end = std::max(end, machine.finish());
  return {std::move(shares), end};
}

}  // namespace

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
  Schedule best = schedule_for({}, files, record, slices);
  const auto has_targets = [](const FileCost* file) { return file->gpu_targets > 1; };
  if (most_threads <= 1 || std::ranges::none_of(files, has_targets)) return std::move(best.shares);
  // Threads shorten a file but leave gaps, so each deadline that might end sooner is tried.
  for (const bool fills : {false, true}) {
    double to_beat = best.end * (fills ? gain_of_filling : 1);
    for (double deadline = std::max(least, 1.0); deadline < to_beat; deadline *= deadline_step) {
      Schedule tried = schedule_for({deadline, most_threads, fills}, files, record, slices);
      if (tried.end >= to_beat) continue;
      to_beat = tried.end;
      best = std::move(tried);
    }
  }
  return std::move(best.shares);
}

double seconds_to_compile(const Share& share, const CostRecord& record) {
  SimulatedMachine machine(record);
  for (const AssignedFile& file : share) {
    while (!machine.has_room_for(file)) machine.advance();
    machine.start(file);
  }
  return machine.finish();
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
