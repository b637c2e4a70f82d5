#pragma once

#include <filesystem>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "tebuild/base/ini.hpp"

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
Pyproject parse_pyproject(std::string_view text, const std::filesystem::path& file);
/// Empty if the folder has no pyproject.toml.
Pyproject read_pyproject(const std::filesystem::path& folder);
/// All of that file, for the tables of other tools. An empty object if there is none.
nlohmann::json read_pyproject_tables(const std::filesystem::path& folder);

/// Empty if the folder has no setup.cfg.
Ini read_setup_cfg(const std::filesystem::path& folder);

}  // namespace tebuild::source
