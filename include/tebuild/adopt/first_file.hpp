#pragma once

#include <string>

#include "tebuild/adopt/project_survey.hpp"

namespace tebuild::adopt {

/// `matrix:` for a project that has none yet.
std::string first_matrix(const ProjectSurvey& project);
/// A whole release file around that or another matrix. `source` leads from the file to the project.
std::string first_release_file(const ProjectSurvey& project, const std::string& matrix,
                               const std::string& source);

}  // namespace tebuild::adopt
