#pragma once

#include <string>
#include <string_view>

#include "tebuild/adopt/project_files.hpp"
#include "tebuild/adopt/project_survey.hpp"

/// One reader for each kind of file. Each adds to the survey, and what an earlier one found stays.
namespace tebuild::adopt {

inline constexpr const char* may_download_a_wheel =
    "setup.py may download a wheel instead of compiling; `tebuild init --rehearse` finds out, and how to "
    "name it";

/// PKG-INFO, pyproject.toml, setup.cfg and the arguments of `setup()`: what the project declares.
void read_metadata(const ProjectFiles& files, ProjectSurvey& survey);
void read_cibuildwheel(const ProjectFiles& files, ProjectSurvey& survey);
/// What setup.py imports, and whether it has extensions. A rehearsal finds the rest.
void read_setup_script(const ProjectFiles& files, ProjectSurvey& survey);
/// The suffixes and includes of C, C++ and CUDA sources.
void read_sources(const ProjectFiles& files, ProjectSurvey& survey);
void read_packages(const ProjectFiles& files, ProjectSurvey& survey);

// Shared by the readers and the rehearsal.
bool has_native_sources(const ProjectFiles& files);
/// For a module that the build imports, or a package that it requires.
void note_framework(ProjectSurvey& survey, const std::string& name);
/// Narrows `supported` by text such as ">=3.9, <3.13". Malformed text is ignored.
void note_range(Supported& supported, std::string_view specifiers);
/// For a wheel's Python tag that serves many: py3 or cp310.
void note_python_api(const std::string& api, ProjectSurvey& survey);
/// OWNER/NAME of an address on GitHub, or "".
std::string repository_in(std::string_view url);

}  // namespace tebuild::adopt
