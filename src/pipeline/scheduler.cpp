#include "tebuild/pipeline/scheduler.hpp"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <system_error>
#include <thread>
#include <unordered_map>

#include "tebuild/environment/parallelism.hpp"
#include "tebuild/sys/signals.hpp"

namespace tebuild::pipeline {
namespace {

/// The caller's thread starts the builds and collects them. A thread exists only while its build runs.
class Scheduler {
 public:
  Scheduler(const std::vector<PlannedTarget>& targets, const BuildOptions& options,
            const SchedulerActions& actions)
      : targets_(targets),
        options_(options),
        actions_(actions),
        nodes_(targets.size()),
        outcomes_(targets.size()) {
    std::unordered_map<std::string, std::size_t> positions;
    bool is_chain = true;  // then no two can run together
    for (std::size_t i = 0; i < targets.size(); ++i) {
      const model::Target& target = targets[i].target;
      Node& node = nodes_[i];
      node.queue = &queues_[remote_for(options.engines, target.arch())];
      for (const std::string& id : targets[i].waits_for()) {
        if (!positions.contains(id)) continue;
        const std::size_t need = positions.at(id);
        node.needs.insert(need);
        node.needs.insert(nodes_[need].needs.begin(), nodes_[need].needs.end());
        nodes_[need].users.push_back(i);
        ++node.waits_for;
      }
      if (node.waits_for == 0) node.queue->ready.insert(i);
      is_chain = is_chain && node.needs.size() == i;
      positions[target.id] = i;
    }
    alone_ = is_chain || (options.parallel == 1 && options.engines.remotes.empty());
  }

  std::vector<Outcome> run() {
    for (std::size_t ended = 0; ended < targets_.size(); ++ended) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] {
        start_what_can_start();
        return !finished_.empty();
      });
      const std::size_t index = finished_.front();
      finished_.pop_front();
      release(index);
      lock.unlock();
      actions_.on_ended(targets_[index], outcomes_[index]);
    }
    return std::move(outcomes_);
  }

 private:
  /// The targets of one engine. Until the first build has measured that, there is one seat.
  struct Queue {
    std::set<std::size_t> ready;
    int seats = 1;
    int running = 0;
  };

  struct Node {
    Queue* queue = nullptr;
    std::set<std::size_t> needs;  // direct or not
    std::vector<std::size_t> users;
    std::size_t waits_for = 0;
  };

  /// Why this target is not to begin, or "".
  std::string reason_to_skip(std::size_t index) const {
    for (const std::size_t need : nodes_[index].needs) {
      if (!outcomes_[need].is_ready()) return "it needs " + targets_[need].target.id;
    }
    if (sys::interrupted()) return "the run was interrupted";
    return has_failed_ && !options_.keep_going ? "another wheel failed; --keep-going builds on" : "";
  }

  void start_what_can_start() {
    for (auto& [url, queue] : queues_) {
      // What has finished is released first, since a failure changes what may start.
      while (finished_.empty() && !queue.ready.empty() && queue.running < queue.seats &&
             threads_.size() < static_cast<std::size_t>(most_builds_at_once)) {
        start(queue.ready.extract(queue.ready.begin()).value());
      }
    }
  }

  void start(std::size_t index) {
    outcomes_[index] = {.target = targets_[index].target, .message = reason_to_skip(index)};
    if (!outcomes_[index].message.empty()) return finished_.push_back(index);
    try {
      threads_.emplace(index, std::jthread([this, index] { build(index); }));
      ++nodes_[index].queue->running;
    } catch (const std::system_error& error) {
      outcomes_[index] =
          failed_with(targets_[index].target,
                      Error(ExitCode::environment, std::string("cannot start a thread: ") + error.what(),
                            "pass a lower --parallel"));
      finished_.push_back(index);
    }
  }

  void build(std::size_t index) {
    Outcome outcome;
    try {
      std::vector<Outcome> needs;
      for (const std::size_t need : nodes_[index].needs) needs.push_back(outcomes_[need]);
      const Sharing sharing{alone_, [&](const agent::Machine& machine) { return set_seats(index, machine); }};
      outcome = actions_.build(targets_[index], needs, sharing);
    } catch (const std::exception& error) {
      outcome = failed_with(targets_[index].target, error);
    }
    const std::lock_guard lock(mutex_);
    outcomes_[index] = std::move(outcome);
    finished_.push_back(index);
    changed_.notify_one();
  }

  int set_seats(std::size_t index, const agent::Machine& machine) {
    const int wanted = options_.parallel > 0 ? options_.parallel : environment::rows_at_once(machine);
    const std::lock_guard lock(mutex_);
    changed_.notify_one();
    return nodes_[index].queue->seats = alone_ ? 1 : std::min(wanted, most_builds_at_once);
  }

  void release(std::size_t index) {
    if (threads_.erase(index) > 0) --nodes_[index].queue->running;
    has_failed_ = has_failed_ || outcomes_[index].result == Result::failed;
    for (const std::size_t user : nodes_[index].users) {
      if (--nodes_[user].waits_for == 0) nodes_[user].queue->ready.insert(user);
    }
  }

  const std::vector<PlannedTarget>& targets_;
  const BuildOptions& options_;
  const SchedulerActions& actions_;
  bool alone_ = true;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, Queue> queues_;  // by the engine's URL
  std::vector<Node> nodes_;
  std::vector<Outcome> outcomes_;
  std::deque<std::size_t> finished_;
  bool has_failed_ = false;
  std::map<std::size_t, std::jthread> threads_;  // last, so that they are joined while the rest exists
};

}  // namespace

std::vector<Outcome> schedule(const std::vector<PlannedTarget>& targets, const BuildOptions& options,
                              const SchedulerActions& actions) {
  return Scheduler(targets, options, actions).run();
}

}  // namespace tebuild::pipeline
