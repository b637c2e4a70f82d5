#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "tebuild/base/text.hpp"

struct archive;
struct archive_entry;

namespace tebuild::sys {

/// The members' time is 2000-01-01, which is before any build and late enough for a zip file.
inline constexpr std::int64_t tar_epoch = 946684800;

/// Writes a tar file whose members belong to root and are readable by all, so that neither the caller's
/// umask nor their user reaches a wheel.
class TarWriter {
 public:
  explicit TarWriter(fs::path file);

  /// Exactly `size` bytes must follow through `write`.
  void begin_file(const std::string& name, std::int64_t size, bool executable, std::int64_t time = tar_epoch);
  void write(std::string_view bytes);

  void add_text(const std::string& name, std::string_view text);
  /// Adds a file, or a folder with all that it holds. Links are followed.
  void add_copy(const std::string& name, const fs::path& file);
  void add_link(const std::string& name, const std::string& target);
  void add_folder(const std::string& name);
  void add_members_of(const fs::path& tar);
  void finish();

 private:
  archive_entry* describe(const std::string& name, unsigned type, unsigned permissions);
  void check(std::int64_t status) const;

  fs::path file_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
  std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry_;
};

}  // namespace tebuild::sys
