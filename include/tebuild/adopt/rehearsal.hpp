#pragma once

#include <functional>

#include "tebuild/adopt/first_file.hpp"
#include "tebuild/agent/corrections.hpp"
#include "tebuild/agent/tasks/observations.hpp"

namespace tebuild::adopt {

/// How the rehearsal of one row, or of the sdist, ended.
struct Trial {
  std::string id;
  bool passed = false;
  agent::Symptoms symptoms;  // if it passed, the excerpt has its warnings
  std::string fix;
  agent::Observations observed;
  agent::BuilderFacts builder;
  model::Variables names;  // its placeholders
};

struct TrialRequest {
  std::string yaml;
  bool is_of_sdist = false;
  /// The build stops if CMake leaves CUDA out, and its downloads are noted. It may then end otherwise.
  bool is_probing = false;
};
using Rehearse = std::function<Trial(const TrialRequest&)>;

/// Corrects the first file until it rehearses, or until nothing is left to try.
FirstFile rehearsed_release_file(const Layout& layout, const std::optional<WorkflowMatrix>& workflow,
                                 const fs::path& folder_of_file, const Rehearse& rehearse);

}  // namespace tebuild::adopt
