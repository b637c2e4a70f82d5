#pragma once

#include <compare>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "tebuild/binary/byte_reader.hpp"
#include "tebuild/binary/elf.hpp"

/// The images of GPU code in a fatbin. NVIDIA does not document this layout. It was observed, and compared
/// with cuobjdump.
///
///     container  u32 magic, u16 version, u16 header size, u64 size of its entries
///     entry      0x00 u16 kind        0x04 u32 header size   0x08 u64 payload size   0x10 u32 size when
///     packed
///                0x18 u16 minor and   0x1A u16 major version of the code
///                0x1C u32 SM          0x28 u64 flags         0x38 u64 size when unpacked
///
/// Headers are never compressed, so listing the images needs no decompressor.
namespace tebuild::binary {

inline constexpr std::string_view fatbin_magic = "\x50\xED\x55\xBA";

struct GpuTarget {
  enum class Kind { sass, ptx, lto };

  Kind kind = Kind::sass;
  unsigned sm = 0;
  char suffix = 0;  // 'a', 'f' or none

  auto operator<=>(const GpuTarget&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// "sm_100a", "compute_90", "lto_90"
std::string to_string(const GpuTarget& target);

/// One cubin, PTX file or input of link-time optimisation.
struct GpuImage {
  enum class Compression { none, lz4, zstd };

  GpuTarget target;
  std::uint64_t container = 0;  // the offset of its container; nvcc makes one for each object
  Section payload;
  Compression compression = Compression::none;
  std::uint64_t packed_size = 0;  // of the payload, without its padding
  std::uint64_t unpacked_size = 0;
  unsigned ptx_version = 0;  // 87 for PTX 8.7

  bool is_compressed() const { return compression != Compression::none; }
};

/// Visits the images of a run of containers, such as a `.nv_fatbin` section. Throws FormatError.
void for_each_image(ByteSource& containers, const std::function<void(const GpuImage&)>& visit);
/// Fills `into`, of less than 2 GiB, with the start of a compressed image. Throws FormatError.
void unpack_image(const GpuImage& image, std::string_view packed, std::span<char> into);
/// The first `most` bytes of an image, unpacked. Throws FormatError.
std::string read_image_start(ByteSource& containers, const GpuImage& image, std::uint64_t most);

/// A file whose fatbin headers were noted as it streamed past, so that `for_each_image` need not unpack
/// it again. The notes are guesses, made before the sections are known; a wrong one costs only time.
class NotedSource : public ByteSource {
 public:
  explicit NotedSource(ByteSource& file) : file_(file) {}
  std::uint64_t size() const override { return file_.size(); }
  /// Takes the file's next bytes.
  void note(std::string_view bytes);
  /// Whether the next `count` bytes all belong to a container that has begun.
  bool is_in_container(std::uint64_t count) const { return seen_ + count <= container_end_; }

 private:
  std::string fetch(std::uint64_t offset, std::size_t count) override;
  bool find_container(std::string_view bytes, std::uint64_t start);
  void follow_header();

  ByteSource& file_;
  std::map<std::uint64_t, std::string> headers_;
  std::string partial_;
  std::uint64_t seen_ = 0;
  std::uint64_t next_ = 0;
  std::uint64_t container_end_ = 0;
};

}  // namespace tebuild::binary
