#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "tebuild/source/listing.hpp"

namespace tebuild::source {

/// The modification times that files get in the container. make, ninja and setuptools skip a step whose
/// output is newer than its inputs, so an edited or untracked file is older or newer than another as it is
/// on the host. Committed files with no such file between them have one time, as in a clean checkout all do.
/// What the host's compilers may have written is older than all the rest, since the container's differ.
class FileTimes {
 public:
  explicit FileTimes(const Listing& listing);

  /// `start` is the first bytes of the file. Call it once for each file, in the listing's order.
  std::int64_t of(const SourceFile& file, std::string_view start);

  /// The file's place in the host's order. It is 0 for all files of a clean checkout.
  std::int64_t place_of(const SourceFile& file) const;

 private:
  int tier_of(const SourceFile& file, std::string_view start) const;
  std::int64_t apart_from_copies(const SourceFile& file, std::string_view start, std::int64_t time);

  bool has_git_;
  std::int64_t newest_tracked_binary_ = 0;
  std::vector<std::int64_t> host_times_;  // of the files that are not as committed, sorted
  /// By the hash of a header's text: the times that its copies got, by their second on the host.
  std::map<std::size_t, std::map<std::int64_t, std::int64_t>> copies_;
};

}  // namespace tebuild::source
