#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tebuild/base/text.hpp"

struct archive;
struct archive_entry;

namespace tebuild::sys {

/// Reads a zip file or a tar file, plain or compressed with gzip, bzip2 or xz.
class ArchiveReader {
 public:
  explicit ArchiveReader(fs::path file);

  /// Returns the next member, or nullptr at the end.
  archive_entry* next();
  /// Returns the next piece of the current member, which is empty at the member's end.
  std::string_view read();
  /// Writes all members into an existing folder. Refuses a member that would land outside of it.
  void unpack_into(const fs::path& folder);

 private:
  std::string path_of_member(const fs::path& folder, const char* member) const;
  [[noreturn]] void fail() const;
  [[noreturn]] void refuse(std::string_view reason) const;

  fs::path file_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
  std::vector<char> buffer_;
};

}  // namespace tebuild::sys
