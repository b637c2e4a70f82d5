#pragma once

#include <optional>
#include <string>

#include "tebuild/agent/corrections.hpp"
#include "tebuild/pipeline/steps.hpp"

/// The fixes for a failed build that depend on its row, and not only on what it printed.
namespace tebuild::pipeline {

/// The copy of one of NVIDIA's libraries that a build compiles against.
struct ChosenLibrary {
  std::string version;
  std::string brought_by;  // "torch 2.11.0" or "the row's image"; "" if `cuda_components` installed it
  bool is_in_image = false;
  std::string replaces;  // "torch 2.11.0 brings 2.28.9", if `cuda_components` chose another
};

/// `component` is a name for `cuda_components`. Nothing if the build has no such library, or its version is
/// CUDA's.
std::optional<ChosenLibrary> chosen_library(const Artifact& artifact, const std::string& component);

agent::BuilderFacts builder_facts(const Plan& plan);

agent::Failure with_fix_for_row(const agent::Failure& failure, const Artifact& artifact);
/// Gives the failure of a step after the build what that build was seen to do, and the fix that this shows.
void add_observations(Error& error, const std::shared_ptr<const agent::Observations>& observed,
                      const Plan& plan);

}  // namespace tebuild::pipeline
