#pragma once

#include <optional>

#include "tebuild/model/own_files.hpp"

/// OUT/<id>/: the manifest is written last and removed first, so it vouches for what lies beside it.
namespace tebuild::pipeline {

/// The folder's manifest, if its file is there and whole. A missing copy under the asset name is made again.
std::optional<model::Manifest> finished_output(const fs::path& folder);
/// Throws if a file of the user's has the name of one that a build writes.
void refuse_foreign_files(const fs::path& folder, bool with_timings);
/// Removes an earlier build's manifest, wheels and half-written files, and nothing else.
void clear_output(const fs::path& folder);
/// Does that if the folder's wheel was built from another source, unless another run is at work there.
void clear_if_stale(const fs::path& folder, const std::string& source_digest) noexcept;
/// `debug_symbols` is the file that the manifest describes under that key, if it has one.
void deliver(const fs::path& file, const model::Manifest& manifest, const fs::path& folder,
             const fs::path& debug_symbols = {});
/// Copies a file that failed a check to `rejected/` in the folder, until it is cleared. Returns the copy.
fs::path keep_rejected(const fs::path& file, const fs::path& folder, bool rehearsed);
/// The file that a manifest in `folder` names. That of a rehearsal is linked into `scratch` as a wheel or
/// sdist.
fs::path usable_file(const fs::path& folder, const model::Manifest& manifest, const fs::path& scratch);

}  // namespace tebuild::pipeline
