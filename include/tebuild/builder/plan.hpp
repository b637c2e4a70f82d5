#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tebuild/builder/lock_file.hpp"
#include "tebuild/builder/toolkit.hpp"
#include "tebuild/model/target.hpp"

namespace tebuild::builder {

/// Debian packages, as one image on top of the one before.
struct Layer {
  std::string role;
  Strings packages;
  std::string key;  // of the definition, in the lock file
  Strings pins;
};

/// A folder of packages in the engine's store: see docker/agent/store.py.
struct Part {
  std::string role;
  std::string source;  // conda, pypi, debian or pip
  std::string arch;
  Strings specs;
  bool holds_compiler = false;
  double estimated_gb = 0.3;
  std::string emulates;  // an arch

  // For those from an index:
  Strings requirements;             // the project's, to be divided between `tools` and `requirements`
  std::string pyproject;            // more of them
  model::Variables unless_present;  // header → spec, wanted only if torch does not bring that header
  Strings exclude;
  std::string index;
  Strings over, beside, prefer;  // paths of other parts

  std::string key;
  Strings pins;
  std::string path;
};

/// What a row's own `image` already has.
struct ImageSurvey {
  std::string python_program;
  Strings site;
  model::Variables torch;
  std::string cuda_home;
  std::string cuda;
  Strings headers;
  bool has_compiler = false;
};

struct PlanInputs {
  model::Project project;
  model::Target target;
  std::string engine_arch;
  std::string method;       // from the command line
  std::string torch_index;  // likewise
  std::string pypi_cuda;    // of the row's torch, if known
  bool from_sdist = false;
  std::string version;  // of the project, if known before the build
  std::string build_system;
  Strings more_requirements;  // that the backend asked for in a first try
  const Lock* lock = nullptr;
  std::optional<ImageSurvey> survey;
};

/// All that is decided about a target before anything runs.
struct Plan {
  PlanInputs inputs;
  model::Variables names;
  std::string arch;
  std::string method;
  std::string container_arch;
  std::string python;
  std::string image;  // the row's own
  std::vector<Layer> layers;
  std::vector<Part> parts;
  std::string directory;
  Strings sm;
  Strings gencode;       // replaces the project's own flags, if there is any
  model::Variables env;  // may still hold {jobs} and {nvcc_threads}
  model::Variables config_settings;

  const model::Recipe& recipe() const { return *inputs.target.recipe; }
  const Part* find_part(std::string_view role) const;
  /// "" when the plan has no such part.
  std::string path_of(std::string_view role) const;
};

/// Pure: the same inputs give the same plan, on any machine. Throws for what cannot be built.
Plan make_plan(const PlanInputs& inputs);

Json as_json(const Part& part);
Json as_json(const Plan& plan);
std::string as_text(const Plan& plan);
/// The lines of that which say what the builder image holds.
std::string image_text(const Plan& plan);

}  // namespace tebuild::builder
