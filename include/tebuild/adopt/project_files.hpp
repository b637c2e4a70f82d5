#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "tebuild/adopt/script.hpp"

namespace tebuild::adopt {

/// The files of a project, without its tests, examples, docs and build output. Paths start at its folder.
class ProjectFiles {
 public:
  explicit ProjectFiles(fs::path folder);

  const fs::path& folder() const { return folder_; }
  /// Those nearest to the top first.
  const std::vector<fs::path>& all() const { return all_; }
  bool has(const fs::path& file) const;
  /// "" for a file that is absent, or too large to be a source.
  std::string text_of(const fs::path& file) const;
  Script script(const fs::path& file) const { return Script(text_of(file)); }

  /// A value of pyproject.toml, such as "/project/name"; null if it has none.
  const nlohmann::json& pyproject(const std::string& pointer) const;
  /// Whether pyproject.toml's build backend starts with this.
  bool has_backend(std::string_view prefix) const;

 private:
  fs::path folder_;
  std::vector<fs::path> all_;
  nlohmann::json pyproject_;
};

bool has_build_file(const fs::path& folder);
/// The folders with a build file, of those that are one or two levels down and belong to the build.
std::vector<fs::path> projects_below(const fs::path& folder);
/// Whether the file is in a copy of another project.
bool is_vendored(const fs::path& file);
/// A string, or the strings among the items of an array or a table.
Strings texts_of(const nlohmann::json& value);
/// A string, or else "".
std::string text_in(const nlohmann::json& value);

}  // namespace tebuild::adopt
