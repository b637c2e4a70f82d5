#pragma once

#include <optional>
#include <string>

#include "tebuild/adopt/project_survey.hpp"
#include "tebuild/adopt/versions.hpp"
#include "tebuild/adopt/workflow_matrix.hpp"

namespace tebuild::adopt {

struct FirstFile {
  std::string yaml;
  Strings warnings;
  Diagnostics findings;  // about the workflow
};

/// A release file that passes `validate --strict`. `source` leads from the file to the project.
FirstFile first_release_file(ProjectSurvey project, std::optional<WorkflowMatrix> workflow,
                             const std::string& source);

/// What tells the wheels of the tuples apart. At most one of the two templates is set.
struct WheelNames {
  std::string asset;
  std::string local_version;
  Strings shared_by;
  Tuples tuples;      // each with a name of its own, or sharing its wheel
  Tuples duplicates;  // whose wheel would have the name of one of those
};

WheelNames choose_wheel_names(const ProjectSurvey& project, Tuples tuples);

/// The `wheels:` section, with one entry.
std::string wheels_text(const ProjectSurvey& project, const WheelNames& names);

}  // namespace tebuild::adopt
