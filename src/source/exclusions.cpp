#include "tebuild/source/exclusions.hpp"

#include <algorithm>
#include <optional>

#include "tebuild/model/own_files.hpp"

namespace tebuild::source {
namespace {

constexpr const char* by_pattern = "listed in `project.exclude`";
constexpr const char* by_earlier_build = "left by an earlier build";
constexpr const char* as_output = "tebuild's output";
constexpr const char* as_cache = "tebuild's cache";

const char* reason_if_own(const fs::path& path) {
  return model::is_own_output(path) ? as_output : model::is_own_cache(path) ? as_cache : nullptr;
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

// As for `*` in a name, only the last `**` is ever tried again, so the time is at most the two lengths'
// product.
bool matches_pattern(std::string_view pattern, std::string_view path) {
  const Strings parts = split(pattern, '/');
  const Strings names = split(path, '/');
  std::size_t part = 0;
  std::optional<std::pair<std::size_t, std::size_t>> retry;
  for (std::size_t name = 0; name < names.size();) {
    if (part < parts.size() && parts[part] == "**") {
      if (++part == parts.size()) return true;
      retry = {part, name};
    } else if (part < parts.size() &&
               (parts[part] == names[name] || tebuild::matches_pattern(parts[part], names[name]))) {
      ++part;
      ++name;
    } else if (retry) {
      part = retry->first;
      name = ++retry->second;
    } else {
      return false;
    }
  }
  return part == parts.size();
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
  std::error_code unreadable;
  const fs::directory_iterator entries(folder, unreadable);
  if (entries == fs::end(entries)) {
    if (path == cache_) return as_cache;
    if (folder_of(path) == (out_ == "." ? "" : out_) && contains(target_ids_, name)) return as_output;
  } else if (const char* own = reason_if_own(*entries)) {
    const auto is_alike = [&](const fs::path& entry) { return reason_if_own(entry) == own; };
    if (std::all_of(entries, {}, is_alike)) return own;
  }
  if ((path == out_ && !out_is_shared_) || has(folder, model::index_file_name)) return as_output;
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
  if (const char* own = reason_if_own(top_ / path)) return own;
  if (is_folder) return reason_for_folder(path);
  if (path == out_link_) return as_output;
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
