#pragma once

#include <map>
#include <set>
#include <string_view>

#include "tebuild/binary/gpu_image.hpp"

/// What GPU code a binary has, going by the headers of its images.
namespace tebuild::binary {

struct GpuImages {
  std::uint64_t count = 0;
  std::uint64_t compressed = 0;   // how many of them
  std::uint64_t relocatable = 0;  // how many are PTX that the driver links when it loads them
  std::uint64_t bytes = 0;        // as stored
  std::uint64_t unpacked_bytes = 0;
  bool has_kernels = false;  // false for the empty image that nvcc adds when it links
};

struct GpuCode {
  std::map<GpuTarget, GpuImages> targets;
  /// How many objects with kernels have each set of targets. nvcc makes one container for each object.
  std::map<std::set<GpuTarget>, std::uint64_t> objects;
  unsigned toolkit = 0;                   // the newest CUDA major that is known to have compiled some of it
  std::set<GpuTarget> compiled_for_link;  // the targets that all the inputs of its device link have

  void add(const GpuCode& other);
};

/// Reads a run of containers, such as a `.nv_fatbin` section. Throws FormatError.
GpuCode read_fatbins(ByteSource& containers);
/// How many device links a binary has. `wrappers` is its section `.nvFatBinSegment`, which has a record for
/// each container: u32 magic, u32 version, which is 2 for the result of a link, and two pointers.
std::uint64_t count_device_links(std::string_view wrappers);
/// Adds what a binary gains from the inputs of its device links, which stay in it. A link makes only native
/// code. On a GPU that it does not serve, the driver compiles the inputs' PTX and links that.
void add_link_inputs(ByteSource& containers, std::uint64_t device_links, GpuCode& code);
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

}  // namespace tebuild::binary
