#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "tebuild/base/ini.hpp"
#include "tebuild/model/templates.hpp"

namespace tebuild::source {

/// What tebuild reads from a pyproject.toml. What the file does not state is empty.
struct Pyproject {
  std::string name;
  std::string version;
  std::map<std::string, std::string> urls;
  bool has_build_system = false;
  Strings build_requirements;
  /// The text of `[build-system]`, from which the keys in lock files of release 0.1.0 were made.
  std::string build_system_text;
};

/// Throws if the text is not valid TOML. `file` is for the message.
Pyproject parse_pyproject(std::string_view text, const fs::path& file);
/// Empty if the folder has no pyproject.toml.
Pyproject read_pyproject(const fs::path& folder);
/// All of that file, for the tables of other tools. An empty object if there is none.
nlohmann::json read_pyproject_tables(const fs::path& folder);

/// Empty if the folder has no setup.cfg.
Ini read_setup_cfg(const fs::path& folder);

// The tags that a project gives its wheel whichever Python builds it. None of its files is run.

struct PythonTag {
  std::string tags;    // "cp312-abi3" or "py3-none"; "" if they follow the Python, or cannot be told
  std::string origin;  // "setup.py"
};

/// From the pyproject.toml, setup.cfg or setup.py of a folder, which need not exist.
PythonTag declared_python_tag(const fs::path& folder);
/// From the settings of its build backend.
PythonTag python_tag_in(const model::TemplateMap& config_settings);

}  // namespace tebuild::source
