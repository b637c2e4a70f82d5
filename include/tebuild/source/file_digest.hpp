#pragma once

#include <string>

#include "tebuild/source/listing.hpp"
#include "tebuild/sys/tar_writer.hpp"

namespace tebuild::source {

/// Reads each file once, and returns the digest of what was read. With `tar`, those same bytes are added to
/// it below `folder`. Refuses Git LFS pointers.
std::string read_files(const Listing& listing, sys::TarWriter* tar = nullptr, const std::string& folder = {});

/// Remembers the result of `read_files` for as long as no file's stamp changes, as git's index does.
class DigestCache {
 public:
  DigestCache(const Listing& listing, const fs::path& cache);

  /// "" if it is not known.
  std::string find() const;
  void store(const std::string& digest) const;

 private:
  fs::path file_;
  std::string stamps_;  // a digest
  bool is_settled_ = true;
};

}  // namespace tebuild::source
