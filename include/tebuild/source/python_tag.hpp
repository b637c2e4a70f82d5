#pragma once

#include <filesystem>
#include <string>

#include "tebuild/model/templates.hpp"

/// The tags that a project gives its wheel whichever Python builds it. None of its files is run.
namespace tebuild::source {

struct PythonTag {
  std::string tags;    // "cp312-abi3" or "py3-none"; "" if they follow the Python, or cannot be told
  std::string origin;  // "setup.py"
};

/// From the pyproject.toml, setup.cfg or setup.py of a folder, which need not exist.
PythonTag declared_python_tag(const std::filesystem::path& folder);
/// From the settings of its build backend.
PythonTag python_tag_in(const model::TemplateMap& config_settings);

}  // namespace tebuild::source
