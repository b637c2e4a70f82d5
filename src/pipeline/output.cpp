#include "tebuild/pipeline/output.hpp"

#include "tebuild/base/error.hpp"
#include "tebuild/base/log.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/folder_lock.hpp"

namespace tebuild::pipeline {
namespace {

/// Before a wheel is written, or its manifest removed, so that a later run knows it as its own.
void record_loose_files(const fs::path& folder, const Strings& names) {
  sys::append_to_file(folder / model::loose_files_name, join(names, "\n") + "\n");
}

void remove_own_files(const fs::path& folder) {
  for (const fs::path& file : fs::directory_iterator(folder)) {
    const bool stays =
        fs::is_directory(file) || file.extension() == ".log" || file.filename() == model::loose_files_name;
    if (!stays && model::is_own_output(file)) fs::remove(file);
  }
  fs::remove(folder / model::loose_files_name);
}

}  // namespace

std::optional<model::Manifest> finished_output(const fs::path& folder) {
  std::optional<model::Manifest> found = model::manifest_in(folder);
  if (!found) return std::nullopt;
  try {
    const model::Manifest& manifest = *found;
    if (sys::sha256_of_file(folder / manifest.file) != manifest.sha256) return std::nullopt;
    if (manifest.rehearsal) return found;
    const model::DebugSymbols& symbols = manifest.debug_symbols;
    if (!symbols.file.empty() && sys::sha256_of_file(folder / symbols.file) != symbols.sha256)
      return std::nullopt;
    if (!fs::exists(folder / manifest.asset))
      sys::link_or_copy(folder / manifest.file, folder / manifest.asset);
    const bool whole = fs::equivalent(folder / manifest.file, folder / manifest.asset) ||
                       sys::sha256_of_file(folder / manifest.asset) == manifest.sha256;
    return whole ? found : std::nullopt;
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

void refuse_foreign_files(const fs::path& folder, bool with_timings) {
  Strings names = {std::string(model::manifest_file_name), "build.log"};
  if (with_timings) names.emplace_back(model::timings_file_name);
  for (const std::string& name : names) {
    if (!fs::exists(folder / name) || model::is_own_output(folder / name)) continue;
    throw Error(fmt::format("the build would replace {}, which tebuild did not write",
                            printable((folder / name).string())),
                "move that file, or give --out a folder of its own");
  }
}

void clear_output(const fs::path& folder) {
  if (const std::optional<model::Manifest> manifest = model::manifest_in(folder)) {
    record_loose_files(folder, files_of(*manifest));
    fs::remove(folder / model::manifest_file_name);
  }
  remove_own_files(folder);
  if (const fs::path rejected = folder / model::rejected_folder_name;
      fs::exists(rejected / model::loose_files_name)) {
    remove_own_files(rejected);
    std::error_code has_other_files;
    fs::remove(rejected, has_other_files);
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

void deliver(const fs::path& file, const model::Manifest& manifest, const fs::path& folder,
             const fs::path& debug_symbols) {
  try {
    record_loose_files(folder, files_of(manifest));
    if (!manifest.debug_symbols.file.empty())
      sys::link_or_copy(debug_symbols, folder / manifest.debug_symbols.file);
    sys::link_or_copy(file, folder / manifest.file);
    if (manifest.asset != manifest.file && !manifest.rehearsal)
      sys::link_or_copy(folder / manifest.file, folder / manifest.asset);
    sys::write_file(folder / model::manifest_file_name, model::to_text(manifest));
    fs::remove(folder / model::loose_files_name);
  } catch (...) {
    clear_output(folder);
    throw;
  }
}

fs::path keep_rejected(const fs::path& file, const fs::path& folder, bool rehearsed) {
  fs::path copy = folder / model::rejected_folder_name / file.filename();
  if (rehearsed) copy += model::rehearsal_suffix;
  fs::create_directory(copy.parent_path());
  record_loose_files(copy.parent_path(), {copy.filename().string()});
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
