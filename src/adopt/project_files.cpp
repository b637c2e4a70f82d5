#include "tebuild/adopt/project_files.hpp"

#include <algorithm>
#include <iterator>
#include <system_error>
#include <utility>

#include "tebuild/base/embedded.hpp"
#include "tebuild/source/pyproject.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::adopt {
namespace {

constexpr std::uintmax_t largest_source = 4 << 20;

bool is_outside_the_build(const fs::path& folder) {
  static const Strings names = embedded_list("data/project-names.json", "folders_outside_the_build");
  const std::string name = lowercase(folder.filename().string());
  std::error_code ignored;
  return name.starts_with('.') || contains(names, name) || fs::exists(folder / "pyvenv.cfg", ignored) ||
         fs::exists(folder / "conda-meta", ignored) || fs::exists(folder / "CMakeFiles", ignored);
}

}  // namespace

ProjectFiles::ProjectFiles(fs::path folder)
    : folder_(std::move(folder)), pyproject_(source::read_pyproject_tables(folder_)) {
  auto entry = fs::recursive_directory_iterator(folder_, fs::directory_options::skip_permission_denied);
  for (; entry != fs::end(entry); ++entry) {
    std::error_code ignored;
    if (entry->is_regular_file(ignored)) {
      all_.push_back(entry->path().lexically_relative(folder_));
    } else if (is_outside_the_build(entry->path())) {
      entry.disable_recursion_pending();
    }
  }
  std::ranges::sort(all_);
  std::ranges::stable_sort(all_, {},
                           [](const fs::path& file) { return std::distance(file.begin(), file.end()); });
}

bool ProjectFiles::has(const fs::path& file) const {
  std::error_code ignored;
  return fs::is_regular_file(folder_ / file, ignored);
}

std::string ProjectFiles::text_of(const fs::path& file) const {
  return has(file) && fs::file_size(folder_ / file) <= largest_source ? sys::read_file(folder_ / file) : "";
}

const nlohmann::json& ProjectFiles::pyproject(const std::string& pointer) const {
  static const nlohmann::json absent;
  const nlohmann::json::json_pointer path(pointer);
  return pyproject_.contains(path) ? pyproject_.at(path) : absent;
}

bool ProjectFiles::has_backend(std::string_view prefix) const {
  return text_in(pyproject("/build-system/build-backend")).starts_with(prefix);
}

bool has_build_file(const fs::path& folder) {
  std::error_code ignored;
  return fs::is_regular_file(folder / "setup.py", ignored) ||
         fs::is_regular_file(folder / "pyproject.toml", ignored);
}

std::vector<fs::path> projects_below(const fs::path& folder) {
  std::vector<fs::path> projects;
  auto entry = fs::recursive_directory_iterator(folder, fs::directory_options::skip_permission_denied);
  for (; entry != fs::end(entry); ++entry) {
    const bool belongs = !is_outside_the_build(entry->path()) && !is_vendored(entry->path().filename());
    if (belongs && has_build_file(entry->path())) projects.push_back(entry->path());
    if (!belongs || entry.depth() == 1 || has_build_file(entry->path())) entry.disable_recursion_pending();
  }
  return projects;
}

bool is_vendored(const fs::path& file) {
  static const Strings names = embedded_list("data/project-names.json", "vendor_folders");
  return std::ranges::any_of(file,
                             [](const fs::path& name) { return contains(names, lowercase(name.string())); });
}

Strings texts_of(const nlohmann::json& value) {
  Strings texts;
  for (const nlohmann::json& item : value) {  // a string is its own only item
    if (item.is_string()) texts.push_back(item);
  }
  return texts;
}

std::string text_in(const nlohmann::json& value) { return value.is_string() ? value.get<std::string>() : ""; }

}  // namespace tebuild::adopt
