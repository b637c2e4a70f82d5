#pragma once

#include <compare>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "tebuild/binary/byte_reader.hpp"
#include "tebuild/binary/elf.hpp"

/// NVIDIA does not document fatbins. This layout was observed, and compared with cuobjdump.
///
///     container  u32 magic, u16 version, u16 header size, u64 size of its entries
///     entry      0x00 u16 kind        0x04 u32 header size   0x08 u64 payload size
///                0x18 u16 minor and   0x1A u16 major version of the code
///                0x1C u32 SM          0x28 u64 flags         0x38 u64 size when unpacked
///
/// Headers are never compressed, so listing the targets needs no decompressor.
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

struct GpuImages {
  std::uint64_t count = 0;
  std::uint64_t compressed = 0;  // how many of them
  std::uint64_t bytes = 0;       // as stored
  std::uint64_t unpacked_bytes = 0;
  bool has_kernels = false;  // false for the empty image that nvcc adds when it links
};

struct GpuCode {
  std::map<GpuTarget, GpuImages> targets;
  /// How many objects with kernels have each set of targets. nvcc makes one container for each object.
  std::map<std::set<GpuTarget>, std::uint64_t> objects;
  unsigned toolkit = 0;  // the newest CUDA major that is known to have compiled some of it

  void add(const GpuCode& other);
};

/// Reads a run of containers, such as a `.nv_fatbin` section. Throws FormatError.
GpuCode read_fatbins(ByteSource& containers);
/// Reads a cubin that is a file of its own.
GpuCode read_cubin(ByteSource& file, const Elf& elf);

/// The section `.rehearsal` has a line for each nvcc call that a rehearsed binary got code from.
/// docker/agent/compiler/rehearsal.py writes them.
///
///     line  KIND kernels=0|1 TARGET...      such as "object kernels=1 compute_90 sm_80 sm_90"
///     KIND  object, relocatable (compiled with -rdc) or link (the device link of relocatable objects)
///
/// Returns the GPU code that a real build would have put there. Relocatable code counts by itself only in an
/// object file, as in `read_elf`.
GpuCode read_rehearsal_marks(std::string_view lines, bool is_object);

/// A file whose fatbin headers were noted as it streamed past, so that `read_fatbins` need not unpack
/// it again. The notes are guesses, made before the sections are known; a wrong one costs only time.
class NotedSource : public ByteSource {
 public:
  explicit NotedSource(ByteSource& file) : file_(file) {}
  std::uint64_t size() const override { return file_.size(); }
  /// Takes the file's next bytes.
  void note(std::string_view bytes);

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
