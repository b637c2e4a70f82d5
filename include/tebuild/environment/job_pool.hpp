#pragma once

#include <string>
#include <vector>

/// A simulation of a workflow on an account that runs a fixed number of jobs at once.
namespace tebuild::environment {

/// One job of a workflow. Each row of its matrix takes a runner, and all wait for all rows of its needs.
struct Stage {
  std::string name;
  std::vector<std::size_t> after;  // the positions of earlier stages
  std::vector<double> seconds;     // of each row; a stage without any is skipped
};

struct Playback {
  double elapsed_seconds = 0;
  int runner_minutes = 0;  // each job rounded up, as GitHub bills it
  int jobs = 0;
  /// The positions of the stages from the start to the one that ends last. Each waited longest for the one
  /// before.
  std::vector<std::size_t> critical_path;
};

/// A free runner takes the row that has waited longest.
Playback play(const std::vector<Stage>& stages, int max_jobs);

}  // namespace tebuild::environment
