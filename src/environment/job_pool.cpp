#include "tebuild/environment/job_pool.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <queue>

namespace tebuild::environment {
namespace {

struct StageEnd {
  double time = 0;
  std::vector<std::size_t> path;
};

/// The latest end of the stage's needs, or nothing if one of them has not been played.
std::optional<StageEnd> ready_after(const Stage& stage, const std::vector<std::optional<StageEnd>>& ends) {
  StageEnd latest;
  for (const std::size_t need : stage.after) {
    const std::optional<StageEnd>& end = ends[need];
    if (!end) return std::nullopt;
    if (end->time >= latest.time) latest = *end;
  }
  return latest;
}

}  // namespace

Playback play(const std::vector<Stage>& stages, int max_jobs) {
  Playback playback;
  std::vector<std::optional<StageEnd>> ends(stages.size());
  std::priority_queue<double, std::vector<double>, std::greater<>> busy_until;
  for (std::size_t played = 0; played < stages.size(); ++played) {
    std::size_t next = stages.size();
    StageEnd end;
    for (std::size_t i = 0; i < stages.size(); ++i) {
      const std::optional<StageEnd> ready = ends[i] ? std::nullopt : ready_after(stages[i], ends);
      if (!ready || (next < stages.size() && ready->time >= end.time)) continue;
      next = i;
      end = *ready;
    }
    const double ready = end.time;
    const std::vector<double>& rows = stages[next].seconds;
    if (!rows.empty()) end.path.push_back(next);
    for (const double seconds : rows) {
      double start = ready;
      if (static_cast<int>(busy_until.size()) >= max_jobs) {
        start = std::max(ready, busy_until.top());
        busy_until.pop();
      }
      busy_until.push(start + seconds);
      end.time = std::max(end.time, start + seconds);
      playback.runner_minutes += static_cast<int>(std::ceil(seconds / 60));
      ++playback.jobs;
    }
    if (end.time >= playback.elapsed_seconds) {
      playback.elapsed_seconds = end.time;
      playback.critical_path = end.path;
    }
    ends[next] = std::move(end);
  }
  return playback;
}

}  // namespace tebuild::environment
