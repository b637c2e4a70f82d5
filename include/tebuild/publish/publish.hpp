#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tebuild/publish/plan.hpp"

namespace tebuild::publish {

struct PublishPolicy {
  std::string tag;  // without one, commits are not compared
  OnConflict on_conflict = OnConflict::refuse;
  bool allow_mismatch = false;  // of commits and recipes
  bool dry_run = false;

  Severity mismatch() const { return allow_mismatch ? Severity::warning : Severity::error; }
};

using ShowTable = std::function<void(const Destination&, const Table&)>;

/// Verifies the set, and delivers it.
void publish(const matrix::ReleaseMatrix& release, const WheelSet& set,
             const std::vector<Destination*>& destinations, const PublishPolicy& policy,
             const ShowTable& show);

/// Plans for every destination, and only then writes to them, in order. So whatever can be refused is
/// refused before the first write.
void deliver(const matrix::ReleaseMatrix& release, const WheelSet& set,
             const std::vector<Destination*>& destinations, const PublishPolicy& policy,
             const ShowTable& show);

}  // namespace tebuild::publish
