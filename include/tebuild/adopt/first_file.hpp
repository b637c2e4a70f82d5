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
  Diagnostics findings;           // about the workflow
  std::optional<Error> question;  // why it does not rehearse
};

/// A release file that passes `validate --strict`. Without `folder_of_file`, it works from any folder.
FirstFile first_release_file(ProjectSurvey project, std::optional<WorkflowMatrix> workflow,
                             const fs::path& folder_of_file);

/// What tells the wheels of the tuples apart, where the project has no `asset`.
struct WheelNames {
  std::string local_version;
  Strings shared_by;
  bool go_to_pypi = false;
  Tuples tuples;      // each with a name of its own, or sharing its wheel
  Tuples duplicates;  // whose wheel would have the name of one of those
};

WheelNames choose_wheel_names(const ProjectSurvey& project, Tuples tuples);
/// Sets the survey's `asset`, `tag` and `repository` from the address that a row's installer asked for.
void note_installer_address(const std::string& address, const model::Variables& row, ProjectSurvey& survey);

/// The `wheels:` section with one entry, and the sdist under `companions:`.
std::string wheels_text(const ProjectSurvey& project, const WheelNames& names);

}  // namespace tebuild::adopt
