#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tebuild/base/text.hpp"
#include "tebuild/binary/fatbin.hpp"
#include "tebuild/model/sm.hpp"

/// Which GPU runs which code. The GPUs are in data/gpus.json.
namespace tebuild::wheel {

struct Gpu {
  unsigned sm = 0;
  Strings names;
  unsigned former_sm = 0;      // its number in older toolkits
  bool own_sass_only = false;  // Tegra does not run the SASS of its desktop relatives
  unsigned first_driver = 0;   // that knows it
};
const std::vector<Gpu>& known_gpus();

/// The native code that a row means by this target.
binary::GpuTarget sass_for(const model::Sm& sm);
/// Whether a GPU of this SM can load code of this target, natively or by JIT.
bool runs_on(const binary::GpuTarget& code, unsigned sm);
/// The target that the driver would choose, native code first. Images without kernels do not count.
std::optional<binary::GpuTarget> best_for(const binary::GpuCode& code, unsigned sm);
bool has_kernels(const binary::GpuCode& code);

/// The oldest driver that loads an image in a binary of this CUDA, such as 580; 0 if the table does not say.
unsigned oldest_driver_for(const binary::GpuImage& image, unsigned cuda_major);

/// How the objects with kernels reach one GPU.
struct Coverage {
  std::uint64_t objects = 0;
  std::uint64_t by_jit = 0;
  std::uint64_t without_code = 0;
};
Coverage coverage_of(const binary::GpuCode& code, unsigned sm);

}  // namespace tebuild::wheel
