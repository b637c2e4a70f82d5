#include "tebuild/builder/schedule.hpp"

#include <algorithm>
#include <condition_variable>
#include <thread>

#include "tebuild/builder/output.hpp"
#include "tebuild/sys/signals.hpp"

namespace tebuild::builder {
namespace {

class Schedule {
 public:
  Schedule(const std::vector<Item>& items, Workshop& workshop, const BuildOptions& options,
           const std::function<void(const Outcome&)>& on_failure)
      : items_(items),
        workshop_(workshop),
        options_(options),
        on_failure_(on_failure),
        outcomes_(items.size()),
        ended_(items.size()) {}

  std::vector<Outcome> run() {
    // A thread for each row, nearly all of them waiting for their needs or for a seat.
    std::vector<std::jthread> threads;
    for (std::size_t i = 0; i < items_.size(); ++i) threads.emplace_back([this, i] { attend(i); });
    threads.clear();
    return std::move(outcomes_);
  }

 private:
  /// Rows that wait for one another never run together.
  bool is_a_chain() const {
    for (std::size_t i = 1; i < items_.size(); ++i) {
      if (!contains(items_[i].target.needs, items_[i - 1].target.id)) return false;
    }
    return true;
  }

  std::string engine_of(std::size_t index) const {
    return remote_for(options_.engines, items_[index].target.values.get("arch"));
  }

  /// With its needs' own needs, since those must be installed beside it too.
  void collect_needs(std::size_t index, std::vector<std::size_t>& found) const {
    for (std::size_t i = 0; i < index; ++i) {
      if (contains(items_[index].target.needs, items_[i].target.id) &&
          std::find(found.begin(), found.end(), i) == found.end()) {
        collect_needs(i, found);
        found.push_back(i);
      }
    }
  }

  /// Why this row is not to begin, or "".
  std::string obstacle(const std::vector<Outcome>& needs) const {
    for (const Outcome& need : needs) {
      if (!need.is_ready()) return "it needs " + need.target.id;
    }
    if (sys::interrupted()) return "the run was interrupted";
    return failed_ && !options_.keep_going ? "another wheel failed; --keep-going builds on" : "";
  }

  void attend(std::size_t index) {
    const std::string engine = engine_of(index);
    std::vector<std::size_t> needed;
    collect_needs(index, needed);
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] {
      return std::all_of(needed.begin(), needed.end(), [&](std::size_t i) { return ended_[i]; });
    });
    std::vector<Outcome> needs;
    needs.reserve(needed.size());
    for (const std::size_t i : needed) needs.push_back(outcomes_[i]);
    // Until the first row has measured its engine, there is one seat.
    changed_.wait(lock, [&] { return seats_[engine].taken < seats_[engine].count; });

    Outcome outcome{.target = items_[index].target, .message = obstacle(needs)};
    if (outcome.message.empty()) {
      ++seats_[engine].taken;
      lock.unlock();
      outcome = build_target(items_[index], needs, workshop_, options_, sharing_on(engine));
      lock.lock();
      --seats_[engine].taken;
    } else if (const Item& item = items_[index]; item.selected && item.source) {
      lock.unlock();
      clear_if_stale(std::filesystem::path(options_.out) / item.target.id, item.source->digest);
      lock.lock();
    }
    if (outcome.result == Result::failed) {
      failed_ = true;
      on_failure_(outcome);
    }
    outcomes_[index] = std::move(outcome);
    ended_[index] = true;
    changed_.notify_all();
  }

  Sharing sharing_on(const std::string& engine) {
    Sharing sharing{.alone = is_a_chain() || (options_.parallel == 1 && options_.engines.remotes.empty())};
    for (std::size_t i = 0; i < items_.size(); ++i) {
      const Item& item = items_[i];
      if (engine_of(i) == engine && item.prebuilt.empty() && !item.target.is_companion())
        sharing.neighbours.push_back(history_file(workshop_.cache(), item));
    }
    sharing.on_measured = [this, engine, alone = sharing.alone](const Machine& machine) {
      const std::lock_guard lock(mutex_);
      seats_[engine].count = alone ? 1 : options_.parallel > 0 ? options_.parallel : rows_at_once(machine);
      changed_.notify_all();
      return seats_[engine].count;
    };
    return sharing;
  }

  struct Seats {
    int count = 1;
    int taken = 0;
  };

  const std::vector<Item>& items_;
  Workshop& workshop_;
  const BuildOptions& options_;
  const std::function<void(const Outcome&)>& on_failure_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Outcome> outcomes_;
  std::vector<bool> ended_;
  std::map<std::string, Seats> seats_;
  bool failed_ = false;
};

}  // namespace

std::vector<Outcome> build_all(const std::vector<Item>& items, Workshop& workshop,
                               const BuildOptions& options,
                               const std::function<void(const Outcome&)>& on_failure) {
  return Schedule(items, workshop, options, on_failure).run();
}

}  // namespace tebuild::builder
