#pragma once

#include "tebuild/pipeline/steps.hpp"
#include "tebuild/repair/row.hpp"

namespace tebuild::pipeline {

/// The result refers to `artifact`, whose image must be ready.
repair::Row row_of(const Artifact& artifact);
/// Whether the agent rewrites the wheel after the build. Other repairs change only its metadata and tags.
inline bool needs_repair_task(const Plan& plan) {
  return plan.packages.find(environment::PartRole::repair) != nullptr;
}

}  // namespace tebuild::pipeline
