#include "tebuild/adopt/project_survey.hpp"

#include <algorithm>

#include "tebuild/adopt/project_files.hpp"
#include "tebuild/source/git.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::adopt {
namespace {

/// The text of the build files, if they have a path that leads upwards.
std::string text_that_climbs(const fs::path& folder) {
  std::string text;
  for (const char* name : {"setup.py", "pyproject.toml", "CMakeLists.txt", "meson.build"}) {
    if (fs::is_regular_file(folder / name)) text += sys::read_file(folder / name);
  }
  return contains_any(text, {"../", "/..", "\"..\"", "'..'", ".parent.parent", ".parents["}) ? text : "";
}

/// Outside git, the folder above may be anyone's, so it counts only if the text names a folder there.
bool names_a_sibling(const std::string& text, const fs::path& folder) {
  std::error_code unreadable;
  return std::ranges::any_of(
      fs::directory_iterator(folder.parent_path(), unreadable), [&](const fs::path& other) {
        const std::string name = other.filename();
        return other != folder && fs::is_directory(other, unreadable) &&
               contains_any(
                   text, {"../" + name + "/", "../" + name + "\"", "../" + name + "'",
                          "\"..\", \"" + name + "\"", "'..', '" + name + "'", "parent / \"" + name + "\""});
      });
}

}  // namespace

fs::path checkout_of(const fs::path& folder) {
  // An sdist may have been unpacked inside another project's checkout.
  if (fs::exists(folder / "PKG-INFO") && !fs::exists(folder / ".git")) return {};
  const sys::ProcessResult answer = source::run_git(folder, {"rev-parse", "--show-toplevel"});
  return answer.ok() ? fs::path(trim(answer.out)) : fs::path();
}

Layout find_layout(const fs::path& folder) {
  const fs::path real = fs::canonical(folder);
  if (!has_build_file(real)) {
    const std::vector<fs::path> projects = projects_below(real);
    return {real, projects.size() == 1 ? projects.front().lexically_relative(real).string() : ""};
  }
  const std::string text = text_that_climbs(real);
  fs::path top = text.empty() ? real : checkout_of(real);
  if (top.empty()) top = names_a_sibling(text, real) ? real.parent_path() : real;
  return {top, top == real ? "" : real.lexically_relative(top).string()};
}

}  // namespace tebuild::adopt
