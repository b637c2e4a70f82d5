#include "tebuild/model/own_files.hpp"

#include <algorithm>
#include <fstream>

#include "tebuild/model/test_records.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::model {
namespace {

std::string start_of(const fs::path& file) {
  std::string start(1024, '\0');
  std::ifstream stream(file, std::ios::binary);
  start.resize(static_cast<std::size_t>(stream.read(start.data(), std::ssize(start)).gcount()));
  return start;
}

/// A log begins with the heading of its first step.
bool is_log(const fs::path& file) {
  const std::string start = start_of(file);
  return start.starts_with("==> ") || (start.empty() && fs::is_regular_file(file));
}

bool is_recorded(const fs::path& folder, const std::string& name) {
  const std::optional<Manifest> manifest = manifest_in(folder);
  return (manifest && contains(files_of(*manifest), name)) ||
         contains(split(start_of(folder / loose_files_name), '\n'), name);
}

}  // namespace

std::optional<Manifest> manifest_in(const fs::path& folder) {
  try {
    const fs::path file = folder / manifest_file_name;
    return parse_manifest(sys::read_file(file), file.string());
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

Strings files_of(const Manifest& manifest) {
  Strings names = {manifest.file, manifest.asset};
  if (!manifest.debug_symbols.file.empty()) names.push_back(manifest.debug_symbols.file);
  return names;
}

bool is_own_output(const fs::path& path) {
  const std::string name = path.filename().string();
  const fs::path folder = path.parent_path();
  if (name == loose_files_name || matches_pattern(".tebuild-*.part", name)) return true;
  if (name == "build.log" || matches_any({"slice-*.log", "test-*.log"}, name)) return is_log(path);
  if (is_test_record(path)) return true;
  if (name == timings_file_name) return contains(start_of(path), R"("generator" content="tebuild")");
  // One that is damaged is known by the log beside it.
  if (name == manifest_file_name)
    return manifest_in(folder) || start_of(folder / "build.log").starts_with("==> ");
  if (name == rejected_folder_name || name == rehearsal_folder_name) {
    return fs::is_directory(path) && !fs::is_empty(path) &&
           std::all_of(fs::directory_iterator(path), {}, is_own_output);
  }
  return (name.ends_with(".whl") || name.ends_with(".tar.gz") || name.ends_with(rehearsal_suffix) ||
          name.ends_with(debug_symbols_suffix)) &&
         is_recorded(folder, name);
}

bool is_own_cache(const fs::path& path) {
  const std::string name = path.filename().string();
  const bool is_subfolder = name == cache_marker || std::ranges::count(cache_subfolders, name) > 0;
  if (!is_subfolder && !name.ends_with(".log")) return false;
  // The marker is empty between runs, so an archive of the folder may lack it.
  const fs::path folder = path.parent_path();
  return (fs::exists(folder / cache_marker) || fs::exists(folder / "ccache/inputs")) &&
         (is_subfolder || is_log(path));
}

}  // namespace tebuild::model
