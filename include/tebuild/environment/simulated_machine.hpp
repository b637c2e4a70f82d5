#pragma once

#include <list>
#include <map>
#include <memory>

#include "tebuild/environment/costs.hpp"

/// Compiles on one machine, as the wrapper's slots.py and memory_grants.py run them.
namespace tebuild::environment {

struct AssignedFile {
  const FileCost* cost = nullptr;
  int threads = 1;  // of nvcc, which gives each GPU target one

  /// The elapsed time of its compile, with a core for each thread.
  double seconds() const;
};

/// The compilers that the record's machine runs at once.
int compilers_of(const CostRecord& record);

class SimulatedMachine {
 public:
  explicit SimulatedMachine(const CostRecord& record);

  double now() const { return now_; }
  bool is_idle() const { return threads_.empty(); }
  bool is_full() const { return std::ssize(threads_) >= cores_; }
  bool has_room_for(const AssignedFile& file) const;

  /// `overhead` is CPU time beside the file's cost.
  void start(const AssignedFile& file, double overhead = 0);
  /// Goes on to the next change in its load. It must not be idle.
  void advance();
  /// Returns the time at which its last compile ends.
  double finish();

 private:
  struct Compile {
    const FileCost* cost;
    double seconds_of_level;
    double host_seconds;
    int waiting_targets;
    int busy_threads;
  };
  /// It goes through its file's levels of memory for each GPU target. The last one then does the host code.
  struct Thread {
    std::shared_ptr<Compile> compile;
    std::size_t level = 0;
    double granted = 0;

    double missing() const;
  };

  bool can_all_peak_in_turn(const AssignedFile* newcomer = nullptr) const;
  bool grant_level(Thread& thread);
  void run_paused_threads();
  void end_level(Thread& thread);

  int cores_;
  double room_;
  double now_ = 0;
  double progress_ = 0;  // the CPU time of a thread that has always run; the kernel treats all alike
  double usual_memory_ = 0;
  double peaks_ = 0;
  std::list<Thread> threads_;
  std::multimap<double, Thread*> running_;  // by the progress at which each one's level ends
  std::list<Thread*> paused_;
};

}  // namespace tebuild::environment
