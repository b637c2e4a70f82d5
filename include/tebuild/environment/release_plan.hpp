#pragma once

#include <memory>

#include "tebuild/base/named_enum.hpp"
#include "tebuild/environment/job_pool.hpp"
#include "tebuild/environment/row_groups.hpp"

/// The slices of all rows of a release, chosen by simulating its workflow. See docs/slices.md.
namespace tebuild::environment {

struct ReleaseSettings {
  fs::path cache;              // has the recorded costs
  double timeout_seconds = 0;  // of each build
  bool rehearsal = false;
  int cores = 0;  // in place of the runners' own
};

struct PlannedGroup : RowGroup {
  std::shared_ptr<const GroupCosts> costs;
  int slices = 0;            // how many slice jobs it has
  bool lists_files = false;  // for the slices of its wheel, which has no record yet
};

/// Refers to the release that it was made for.
struct ReleasePlan {
  std::vector<PlannedGroup> groups;  // of the selected targets that are built
  int max_jobs = 0;
  int slices_left_out = 0;  // of those that the file asks for, since a matrix has at most 256 jobs
  std::vector<Stage> stages;
  Playback playback;
};
ReleasePlan plan_release(const matrix::ReleaseMatrix& release, const ReleaseSettings& settings);

enum class LimitKind { max_jobs, memory, chain };
constexpr auto enum_names(LimitKind) { return std::array{"max_jobs", "memory", "chain"}; }

struct Limit {
  LimitKind kind = LimitKind::chain;
  std::string text;
};
/// What keeps the release from ending sooner: the first of these whose absence would gain a tenth.
Limit limit_of(const ReleasePlan& plan, const matrix::ReleaseMatrix& release,
               const ReleaseSettings& settings);

}  // namespace tebuild::environment
