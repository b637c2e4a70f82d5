#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tebuild/base/error.hpp"

namespace tebuild::binary {

/// The bytes are not what their format demands.
class FormatError : public Error {
 public:
  explicit FormatError(const std::string& message) : Error(ExitCode::failed, message) {}
};

/// Whether `size` bytes at `offset` lie within `total`, without overflow.
constexpr bool fits(std::uint64_t offset, std::uint64_t size, std::uint64_t total) {
  return offset <= total && size <= total - offset;
}

enum class Endian { little, big };

/// The one cursor through which every binary format is read. It throws rather than leave its bytes.
class ByteReader {
 public:
  /// `what` names the bytes in errors, and must outlive the reader, as they must.
  ByteReader(std::string_view bytes, const char* what, Endian endian = Endian::little)
      : bytes_(bytes), what_(what), endian_(endian) {}
  ByteReader(std::string&&, const char*, Endian = Endian::little) = delete;

  std::uint8_t u8() { return static_cast<std::uint8_t>(number(1)); }
  std::uint16_t u16() { return static_cast<std::uint16_t>(number(2)); }
  std::uint32_t u32() { return static_cast<std::uint32_t>(number(4)); }
  std::uint64_t u64() { return number(8); }
  std::uint64_t number(std::size_t width);
  std::string_view take(std::uint64_t size);
  /// Takes the text up to the next NUL.
  std::string_view c_string();

  ByteReader& seek(std::uint64_t offset);
  ByteReader& skip(std::uint64_t size);
  std::size_t left() const { return bytes_.size() - position_; }

 private:
  [[noreturn]] void overrun() const;

  std::string_view bytes_;
  std::size_t position_ = 0;
  const char* what_;
  Endian endian_;
};

/// Bytes that may be too many to hold, from which a parser fetches the pieces that it needs.
class ByteSource {
 public:
  static constexpr std::uint64_t largest_piece = std::uint64_t{256} << 20;

  ByteSource() = default;
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;
  virtual ~ByteSource() = default;

  virtual std::uint64_t size() const = 0;
  std::string read(std::uint64_t offset, std::uint64_t count, const char* what);
  /// Throws unless the range lies inside.
  void require(std::uint64_t offset, std::uint64_t count, const char* what) const;
  bool starts_with(std::string_view magic);

 private:
  /// The range has been checked.
  virtual std::string fetch(std::uint64_t offset, std::size_t count) = 0;
};

class MemorySource : public ByteSource {
 public:
  explicit MemorySource(std::string_view bytes) : bytes_(bytes) {}
  std::uint64_t size() const override { return bytes_.size(); }

 protected:
  std::string fetch(std::uint64_t offset, std::size_t count) override {
    return std::string(bytes_.substr(offset, count));
  }

 private:
  std::string_view bytes_;
};

class ByteRange : public ByteSource {
 public:
  ByteRange(ByteSource& whole, std::uint64_t offset, std::uint64_t count, const char* what)
      : whole_(whole), offset_(offset), size_(count), what_(what) {
    whole.require(offset, count, what);
  }
  std::uint64_t size() const override { return size_; }

 private:
  std::string fetch(std::uint64_t offset, std::size_t count) override {
    return whole_.read(offset_ + offset, count, what_);
  }

  ByteSource& whole_;
  std::uint64_t offset_;
  std::uint64_t size_;
  const char* what_;
};

}  // namespace tebuild::binary
