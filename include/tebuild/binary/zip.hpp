#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tebuild/base/text.hpp"
#include "tebuild/binary/byte_reader.hpp"

namespace tebuild::binary {

inline constexpr std::uint64_t most_members = 500'000;
inline constexpr std::uint64_t most_unpacked_bytes = std::uint64_t{64} << 30;

/// The archive may be sound, but it is past a stated limit.
class LimitError : public FormatError {
  using FormatError::FormatError;
};

struct ZipMember {
  static constexpr std::uint16_t stored = 0;
  static constexpr std::uint16_t deflated = 8;

  std::string name;
  std::uint64_t size = 0;
  std::uint64_t packed_size = 0;
  std::uint64_t header_offset = 0;
  std::uint64_t limit = 0;  // where the next member, or the directory, starts
  std::uint32_t crc = 0;
  std::uint32_t attributes = 0;  // on Unix, the mode is the upper half
  std::uint16_t method = stored;
  std::uint16_t dos_time = 0;
  std::uint16_t dos_date = 0;
  std::uint8_t system = 0;

  bool is_folder() const { return name.ends_with('/'); }
  bool can_unpack() const { return method == stored || method == deflated; }
};

/// A zip file's directory, and its raw bytes. Several threads may read at once.
///
/// libzip only writes for us. Its reader tells neither where a member's bytes lie, which unpacking on
/// several cores needs, nor which member makes an archive inconsistent.
class ZipArchive {
 public:
  /// Throws FormatError for a damaged archive.
  explicit ZipArchive(const fs::path& path);

  const std::vector<ZipMember>& members() const { return members_; }
  /// Where the packed bytes start. Throws if the member's own header disagrees with the directory.
  std::uint64_t data_offset(const ZipMember& member) const;
  void read_into(char* buffer, std::uint64_t offset, std::size_t count) const;

 private:
  class File : public ByteSource {
   public:
    explicit File(const fs::path& path);
    ~File() override;
    std::uint64_t size() const override { return size_; }
    void read_into(char* buffer, std::uint64_t offset, std::size_t count) const;

   private:
    std::string fetch(std::uint64_t offset, std::size_t count) override;

    fs::path path_;
    int descriptor_;
    std::uint64_t size_ = 0;
  };

  mutable File file_;  // reading it changes nothing
  std::vector<ZipMember> members_;
};

}  // namespace tebuild::binary
