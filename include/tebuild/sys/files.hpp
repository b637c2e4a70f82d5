#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "tebuild/base/text.hpp"

namespace tebuild::sys {

/// The value of an environment variable, or "" when it is not set.
std::string environment(const char* name);

void read_in_pieces(const fs::path& path, const std::function<void(std::string_view)>& take);
std::string read_file(const fs::path& path);
std::string sha256_of_file(const fs::path& path);
void append_to_file(const fs::path& path, std::string_view text);
/// Replaces `path` in one step, and makes its folder if need be.
void write_file(const fs::path& path, std::string_view text);

/// Throws the Error for the current `errno`: "cannot ACTION PATH: reason".
[[noreturn]] void throw_file_error(std::string_view action, const fs::path& path);

/// A file that appears under its name only on `commit()`, and otherwise leaves no trace.
class AtomicFile {
 public:
  explicit AtomicFile(fs::path destination);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  int descriptor() const { return descriptor_; }
  void write(std::string_view bytes);
  void commit();

 private:
  fs::path destination_;
  fs::path temporary_;
  int descriptor_ = -1;
};

/// A private folder that is removed with all that it holds.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const fs::path& parent = fs::temp_directory_path(),
                           std::string_view prefix = "tebuild-");
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

/// Makes a hard link, which takes no room. Where that fails, makes a copy that appears in one step.
void link_or_copy(const fs::path& from, const fs::path& to);

}  // namespace tebuild::sys
