#pragma once

#include <optional>
#include <string>
#include <utility>

#include "tebuild/source/listing.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/tar_writer.hpp"

namespace tebuild::source {

/// The tar file that a build container unpacks at its root, so that the source is at /project. A source
/// below the top of its repository is in /repository instead, and /project is a link to it.
class SourceArchive {
 public:
  SourceArchive(Listing listing, fs::path scratch);

  const Listing& listing() const { return listing_; }

  /// Copies the files, after which no edit reaches a build. Returns their digest.
  std::string copy_files();
  /// Puts the copy off until `file` is called, which refuses files with another digest.
  void expect(std::string digest) { digest_ = std::move(digest); }
  /// Completes the archive on the first call.
  fs::path file();

 private:
  std::string top_folder() const { return listing_.prefix.empty() ? "project" : "repository"; }
  void add_repositories();

  Listing listing_;
  fs::path scratch_;
  std::optional<sys::TemporaryFolder> folder_;
  std::optional<sys::TarWriter> tar_;
  std::string digest_;
  enum class State { empty, has_files, complete } state_ = State::empty;
};

}  // namespace tebuild::source
