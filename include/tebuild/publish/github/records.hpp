#pragma once

#include <map>
#include <string>

#include "tebuild/github/repository.hpp"
#include "tebuild/model/manifest.hpp"

namespace tebuild::publish {

inline constexpr const char* checksums_asset = "SHA256SUMS";
inline constexpr const char* manifest_asset = "tebuild-manifest.json";
/// An asset's replacement goes up under its name plus this, so that a failed upload loses nothing.
inline constexpr const char* incoming_suffix = ".tebuild-new";

/// What the two assets that describe a release say, by asset name. They also speak of earlier runs' files,
/// and SHA256SUMS of other tools' files.
struct ReleaseRecords {
  std::map<std::string, std::string> checksums;
  std::map<std::string, model::Manifest> manifests;
  std::map<std::string, model::Manifest> on_pypi;  // by file name: PyPI keeps no manifests itself
  std::string images;  // the release's monthly images, as a value for --images; "" where it has no such rows

  /// Records the bytes that an asset will have. `build` is null if it is not known how they were made.
  void note(const std::string& name, const std::string& sha256, const model::Manifest* build);
  void note_on_pypi(const model::Manifest& build);
};

/// Leaves out what is said of files that are no longer among `assets`.
ReleaseRecords read_records(github::Repository& repository, const github::Assets& assets);

std::string checksums_text(const ReleaseRecords& records);
std::string manifest_text(const ReleaseRecords& records, const std::string& project, const std::string& tag);

}  // namespace tebuild::publish
