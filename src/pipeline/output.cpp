#include "tebuild/pipeline/output.hpp"

#include "tebuild/base/log.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/folder_lock.hpp"

namespace tebuild::pipeline {
namespace {

constexpr const char* rejected_folder = "rejected";

}  // namespace

std::optional<model::Manifest> manifest_in(const fs::path& folder) {
  try {
    const fs::path file = folder / model::manifest_file_name;
    return model::parse_manifest(sys::read_file(file), file.string());
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

std::optional<model::Manifest> finished_output(const fs::path& folder) {
  std::optional<model::Manifest> found = manifest_in(folder);
  if (!found) return std::nullopt;
  try {
    const model::Manifest& manifest = *found;
    if (sys::sha256_of_file(folder / manifest.file) != manifest.sha256) return std::nullopt;
    if (manifest.rehearsal) return found;
    if (!fs::exists(folder / manifest.asset))
      sys::link_or_copy(folder / manifest.file, folder / manifest.asset);
    const bool whole = fs::equivalent(folder / manifest.file, folder / manifest.asset) ||
                       sys::sha256_of_file(folder / manifest.asset) == manifest.sha256;
    return whole ? found : std::nullopt;
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

void clear_output(const fs::path& folder) {
  fs::remove(folder / model::manifest_file_name);
  fs::remove(folder / timings_file_name);
  fs::remove_all(folder / rejected_folder);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename().string();
    if (name.ends_with(".whl") || name.ends_with(".tar.gz") || name.ends_with(".part") ||
        name.ends_with(model::rehearsal_suffix))
      fs::remove(entry);
  }
}

void clear_if_stale(const fs::path& folder, const std::string& source_digest) noexcept {
  try {
    if (!fs::exists(folder / model::manifest_file_name)) return;
    const sys::FolderLock lock(folder, [] { throw Error("another run has it"); });
    std::optional<model::Manifest> manifest = finished_output(folder);
    if (manifest && manifest->source["digest"] != source_digest) clear_output(folder);
  } catch (const std::exception& error) {
    log::debug("{} stays as it is: {}", folder.string(), error.what());
  }
}

void deliver(const fs::path& file, const model::Manifest& manifest, const fs::path& folder) {
  try {
    sys::link_or_copy(file, folder / manifest.file);
    if (manifest.asset != manifest.file && !manifest.rehearsal)
      sys::link_or_copy(folder / manifest.file, folder / manifest.asset);
    sys::write_file(folder / model::manifest_file_name, model::to_text(manifest));
  } catch (...) {
    clear_output(folder);
    throw;
  }
}

fs::path keep_rejected(const fs::path& file, const fs::path& folder, bool rehearsed) {
  fs::path copy = folder / rejected_folder / file.filename();
  if (rehearsed) copy += model::rehearsal_suffix;
  fs::create_directory(copy.parent_path());
  sys::link_or_copy(file, copy);
  return copy;
}

fs::path usable_file(const fs::path& folder, const model::Manifest& manifest, const fs::path& scratch) {
  if (!manifest.rehearsal) return folder / manifest.file;
  fs::path copy = scratch / "rehearsed" / manifest.sha256 / fs::path(manifest.file).stem();
  if (fs::create_directories(copy.parent_path()) || !fs::exists(copy))
    sys::link_or_copy(folder / manifest.file, copy);
  return copy;
}

}  // namespace tebuild::pipeline
