#pragma once

#include <string_view>

#include "tebuild/binary/fatbin.hpp"

/// The section `.rehearsal` has a line for each nvcc call that a rehearsed binary got code from.
/// docker/agent/compiler/rehearsal.py writes them.
///
///     line  KIND kernels=0|1 TARGET...      such as "object kernels=1 compute_90 sm_80 sm_90"
///     KIND  object, relocatable (compiled with -rdc) or link (the device link of relocatable objects)
namespace tebuild::binary {

/// The GPU code that a real build would have put there. Relocatable code counts by itself only in an object
/// file, as in `read_elf`.
GpuCode read_rehearsal_marks(std::string_view lines, bool is_object);

}  // namespace tebuild::binary
