#include "tebuild/source/exclusions.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <span>

#include "tebuild/model/manifest.hpp"

namespace tebuild::source {
namespace {

constexpr const char* by_pattern = "listed in `project.exclude`";
constexpr const char* by_earlier_build = "left by an earlier build";

bool names_match(std::span<const std::string> pattern, std::span<const std::string> names) {
  if (pattern.empty() || names.empty()) return pattern.empty() && names.empty();
  if (pattern[0] == "**") {
    return pattern.size() == 1 || names_match(pattern.subspan(1), names) ||
           names_match(pattern, names.subspan(1));
  }
  return (pattern[0] == names[0] || fnmatch(pattern[0].c_str(), names[0].c_str(), 0) == 0) &&
         names_match(pattern.subspan(1), names.subspan(1));
}

std::string folder_of(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string::npos ? "" : path.substr(0, slash);
}

std::string_view name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool has(const fs::path& folder, std::string_view name) {
  std::error_code unreadable;
  return fs::exists(folder / name, unreadable);
}

bool contains_python_code(const fs::path& folder) {
  return std::any_of(fs::recursive_directory_iterator(folder), {},
                     [](const fs::directory_entry& entry) { return entry.path().extension() == ".py"; });
}

/// Where setuptools collects a wheel's files, and the state of other build systems. The rest of a CMake
/// build folder stays, since a project may link a library from there.
bool is_build_folder(const fs::path& folder) {
  const std::string name = folder.filename().string();
  if (name == "CMakeFiles" || name == "meson-private" || name == "_skbuild") return true;
  const bool is_in_build = folder.parent_path().filename() == "build";
  for (const std::string start : {"lib.", "temp.", "bdist."}) {
    if (name.starts_with(start + "linux") || (is_in_build && name.starts_with(start))) return true;
  }
  return is_in_build && name == "lib" && has(folder, ".") && !has(folder.parent_path(), "__init__.py") &&
         contains_python_code(folder);
}

/// As paths from `top` are written, so that it equals none of them if it is outside.
std::string path_from(const fs::path& top, const fs::path& folder) {
  if (folder.empty()) return {};
  return (fs::weakly_canonical(fs::absolute(folder)) / "").parent_path().lexically_relative(top).string();
}

}  // namespace

bool matches_pattern(std::string_view pattern, std::string_view path) {
  return names_match(split(pattern, '/'), split(path, '/'));
}

Exclusions::Exclusions(const ExclusionRules& rules, fs::path top, std::string prefix)
    : patterns_(rules.patterns),
      target_ids_(rules.target_ids),
      top_(std::move(top)),
      prefix_(std::move(prefix)),
      out_(path_from(top_, rules.out)),
      out_link_(
          fs::absolute(rules.out / ".").lexically_normal().parent_path().lexically_relative(top_).string()),
      cache_(path_from(top_, rules.cache)),
      out_is_shared_(!out_.empty() && has(rules.out, "__init__.py")) {}

void Exclusions::note_tracked(const std::string& path) {
  if (path.size() > out_.size() && path[out_.size()] == '/' && path.starts_with(out_) &&
      !name_of(path).starts_with(".git"))
    out_is_shared_ = true;
}

const char* Exclusions::reason_for_folder(const std::string& path) const {
  const fs::path folder = top_ / path;
  const std::string_view name = name_of(path);
  if (path == cache_) return "tebuild's cache";
  const bool is_in_out = folder_of(path) == (out_ == "." ? "" : out_);
  if ((path == out_ && !out_is_shared_) || (is_in_out && contains(target_ids_, name)) ||
      (has(folder, "build.log") && (is_in_out || has(folder, model::manifest_file_name))) ||
      has(folder, model::index_file_name))
    return "tebuild's output";
  if (has(folder, "pyvenv.cfg") || has(folder, "conda-meta")) return "a Python environment";
  // An sdist's SOURCES.txt is its list of data files.
  const bool is_stale_metadata = name.ends_with(".egg-info") && !has(top_ / prefix_, "PKG-INFO");
  return name == "__pycache__" || is_stale_metadata || is_build_folder(folder) ? by_earlier_build : nullptr;
}

const char* Exclusions::reason_for(const std::string& path, bool is_folder, bool is_tracked) const {
  if (is_folder && prefix_.starts_with(path + "/")) return nullptr;
  for (const std::string& pattern : patterns_) {
    if (path.starts_with(prefix_) && matches_pattern(pattern, path.substr(prefix_.size()))) return by_pattern;
  }
  if (is_tracked) return nullptr;
  if (is_folder) return reason_for_folder(path);
  if (path == out_link_) return "tebuild's output";
  const std::string_view name = name_of(path);
  return name == "CMakeCache.txt" || name == ".ninja_log" || name == ".ninja_deps" ? by_earlier_build
                                                                                   : nullptr;
}

const LeftOut* Exclusions::of(const std::string& path, bool is_folder, bool is_tracked) {
  if (path.empty() || (is_tracked && patterns_.empty())) return nullptr;
  if (const auto known = is_folder ? folders_.find({path, is_tracked}) : folders_.end();
      known != folders_.end())
    return known->second.reason.empty() ? nullptr : &known->second;
  const LeftOut* above = of(folder_of(path), true, is_tracked);
  const char* reason = above == nullptr ? reason_for(path, is_folder, is_tracked) : nullptr;
  LeftOut& verdict = is_folder ? folders_[{path, is_tracked}] : last_;
  verdict = above != nullptr ? *above : reason != nullptr ? LeftOut{path, reason} : LeftOut{};
  return verdict.reason.empty() ? nullptr : &verdict;
}

bool Exclusions::is_in_build_folder(const std::string& path) {
  const std::string folder = folder_of(path);
  if (folder.size() <= prefix_.size()) return false;
  if (const auto known = build_folders_.find(folder); known != build_folders_.end()) return known->second;
  return build_folders_[folder] = is_in_build_folder(folder) || is_build_folder(top_ / folder);
}

}  // namespace tebuild::source
