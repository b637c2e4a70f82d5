#pragma once

#include <map>
#include <optional>

#include "tebuild/environment/costs.hpp"
#include "tebuild/matrix/rows.hpp"

/// The rows of a release that share objects, and how long their jobs take.
namespace tebuild::environment {

/// Rows that differ only in Python, or one companion.
struct RowGroup {
  std::string name;
  matrix::Rows rows;
  const model::Target* sliced = nullptr;  // the first row that has `slices`

  const std::string& wheel() const { return rows.front()->recipe->name; }
};
std::vector<RowGroup> groups_of(const config::ReleaseFile& file, const matrix::Rows& rows);

/// What a hosted runner is estimated to take for any job: to start, check out and move artifacts.
inline constexpr double hosted_runner_seconds = 30;

/// The durations of one group's jobs from an empty cache. What no job has measured is assumed: a hosted
/// runner of a public repository and, for a wheel without any costs, their usual size.
class GroupCosts {
 public:
  /// `cores` replaces the runner's, unless it is 0.
  GroupCosts(CostRecord record, const RowGroup& group, int cores);

  /// The same on runners whose memory holds no compile up.
  GroupCosts with_ample_memory() const;

  const CostRecord& record() const { return record_; }
  bool is_guess() const { return is_guess_; }
  /// Of the compiles of all rows. Slices compile a file without Python.h only once.
  double cpu_seconds(bool has_slices) const;
  /// The job of one row. After slices, the first compiles nothing, and another what they left of its Python.
  double build_seconds(bool follows_slices, std::size_t row = 0) const;
  /// The job of each slice, which builds its rows in turn.
  const std::vector<double>& slice_seconds(int count) const { return slices(count).seconds; }
  /// How many rows each slice builds: only the first, if its files are the same for each Python, or if the
  /// other rows compile theirs sooner than a slice could install their Python.
  const std::vector<std::size_t>& slice_rows(int count) const { return slices(count).rows; }

 private:
  struct Slices {
    std::vector<double> seconds;
    std::vector<std::size_t> rows;
  };
  void simulate_unsliced();
  const Slices& slices(int count) const;

  CostRecord record_;
  std::size_t rows_;
  bool is_guess_;
  bool knows_shares_;  // the slices will divide the files as the plan does
  double guessed_seconds_;
  double unsliced_seconds_ = 0;
  std::optional<double> seconds_left_to_row_;  // of the files that read Python.h, if slices leave them
  mutable std::map<int, Slices> slices_;       // by count
};

}  // namespace tebuild::environment
