#include "tebuild/environment/simulated_machine.hpp"

#include <algorithm>
#include <utility>

namespace tebuild::environment {
namespace {

/// nvcc's passes over the host code take about this part of the time of one GPU target.
constexpr double host_passes = 0.2;

double level_of(const FileCost& file, std::size_t number) {
  return static_cast<double>(file.levels()[number]);
}

double peak_of(const FileCost& file) { return static_cast<double>(file.levels().back()); }

}  // namespace

double AssignedFile::seconds() const {
  if (threads == 1) return cost->seconds;
  const int rounds = (cost->gpu_targets + threads - 1) / threads;
  return cost->seconds * (host_passes + rounds) / (host_passes + cost->gpu_targets);
}

int compilers_of(const CostRecord& record) {
  return std::max(record.job.cores > 0 ? record.job.cores : record.jobs, 1);
}

double SimulatedMachine::Thread::missing() const { return peak_of(*compile->cost) - granted; }

SimulatedMachine::SimulatedMachine(const CostRecord& record)
    : cores_(compilers_of(record)), room_(static_cast<double>(record.job.memory)) {}

bool SimulatedMachine::has_room_for(const AssignedFile& file) const {
  if (is_idle()) return true;
  const bool shares_cores = room_ > 0 && file.cost->peak_memory > 0;
  if (std::ssize(threads_) + (shares_cores ? 1 : file.threads) > cores_) return false;
  const double usual = static_cast<double>(file.cost->usual_memory()) * file.threads;
  return room_ == 0 || (usual_memory_ + usual <= room_ && can_all_peak_in_turn(&file));
}

bool SimulatedMachine::can_all_peak_in_turn(const AssignedFile* newcomer) const {
  if (room_ == 0 ||
      peaks_ + (newcomer != nullptr ? peak_of(*newcomer->cost) * newcomer->threads : 0) <= room_)
    return true;
  std::vector<std::pair<double, double>> all;  // what each thread misses of its peak, and what it has
  for (const Thread& thread : threads_) all.emplace_back(thread.missing(), thread.granted);
  if (newcomer != nullptr) {
    const double first = level_of(*newcomer->cost, 0);
    all.insert(all.end(), static_cast<std::size_t>(newcomer->threads),
               {peak_of(*newcomer->cost) - first, first});
  }
  std::ranges::sort(all);
  double free = room_;
  for (const auto& [missing, granted] : all) free -= granted;
  for (const auto& [missing, granted] : all) {
    if (missing > free) return false;
    free += granted;
  }
  return true;
}

void SimulatedMachine::start(const AssignedFile& file, double overhead) {
  const FileCost& cost = *file.cost;
  const auto levels = static_cast<double>(cost.levels().size());
  // A file with one thread and one level is a single stretch of work.
  const bool has_steps = file.threads > 1 || levels > 1;
  const int targets = has_steps ? std::max(cost.gpu_targets, 1) : 1;
  const double each = has_steps ? cost.seconds / (host_passes + targets) : 0;
  const auto compile = std::make_shared<Compile>(Compile{
      &cost, each / levels, cost.seconds - each * targets + overhead, targets - file.threads, file.threads});
  for (int i = 0; i < file.threads; ++i)
    paused_.push_back(&threads_.emplace_back(Thread{compile, 0, level_of(cost, 0)}));
  usual_memory_ += static_cast<double>(cost.usual_memory()) * file.threads;
  peaks_ += peak_of(cost) * file.threads;
  run_paused_threads();
}

bool SimulatedMachine::grant_level(Thread& thread) {
  const double missing = thread.missing();
  const double held = std::exchange(thread.granted, level_of(*thread.compile->cost, thread.level));
  const auto is_nearer_to_peak = [&](const Thread& other) {
    return &other != &thread && other.missing() < missing;
  };
  if (thread.granted <= held || can_all_peak_in_turn() || std::ranges::none_of(threads_, is_nearer_to_peak))
    return true;
  thread.granted = held;
  return false;
}

void SimulatedMachine::run_paused_threads() {
  paused_.remove_if([&](Thread* thread) {
    if (!grant_level(*thread)) return false;
    running_.emplace(progress_ + thread->compile->seconds_of_level, thread);
    return true;
  });
}

void SimulatedMachine::end_level(Thread& thread) {
  const std::shared_ptr<Compile> compile = thread.compile;
  const FileCost& cost = *compile->cost;
  if (compile->busy_threads == 0) {
    const auto count =
        static_cast<double>(threads_.remove_if([&](const Thread& each) { return each.compile == compile; }));
    usual_memory_ -= static_cast<double>(cost.usual_memory()) * count;
    peaks_ -= peak_of(cost) * count;
    return;
  }
  thread.level = (thread.level + 1) % cost.levels().size();
  if (thread.level == 0) thread.granted = level_of(cost, 0);
  if (thread.level > 0 || compile->waiting_targets-- > 0) {
    paused_.push_back(&thread);
  } else if (--compile->busy_threads == 0) {
    running_.emplace(progress_ + compile->host_seconds, &thread);
  }
}

void SimulatedMachine::advance() {
  const double slowdown = std::max(static_cast<double>(running_.size()) / cores_, 1.0);
  const double until = running_.begin()->first;
  now_ += (until - std::exchange(progress_, until)) * slowdown;
  while (!running_.empty() && running_.begin()->first <= until)
    end_level(*running_.extract(running_.begin()).mapped());
  run_paused_threads();
}

double SimulatedMachine::finish() {
  while (!is_idle()) advance();
  return now_;
}

}  // namespace tebuild::environment
