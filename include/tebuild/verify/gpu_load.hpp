#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "tebuild/base/diagnostic.hpp"
#include "tebuild/model/manifest.hpp"
#include "tebuild/verify/tested_wheel.hpp"

/// The GPU test that needs no configuration: the driver gets every image of a wheel's GPU code.
namespace tebuild::verify {

/// The check's name in a manifest.
inline constexpr const char* gpu_load_check = "gpu-load";

/// What the driver did with the GPU code of some wheels. A kernel counts by the image that CUDA would choose.
struct GpuLoad {
  std::uint64_t images = 0;
  std::uint64_t loaded_images = 0;
  std::uint64_t native = 0;
  std::uint64_t from_ptx = 0;
  std::uint64_t hollow = 0;     // among those two
  std::uint64_t refused = 0;    // though `inspect` says that they run here
  std::uint64_t missing = 0;    // they have no code for this GPU, as `inspect` says
  std::uint64_t not_tried = 0;  // only a linker can complete them
  std::string mismatch;         // why the wheels are not for this GPU or driver; "" if they are
  Diagnostics findings;         // with the waivers applied

  /// Its result is `unverified` if a library stood in for the driver.
  model::Check check() const;
};

/// Uses the first device of `sys::cuda_driver`, which must have one. `log` gets a line for each image.
GpuLoad load_on_gpu(const std::vector<TestedWheel>& wheels,
                    const std::function<void(const std::string&)>& log);

/// That device and its driver.
model::TestedGpu gpu_of_this_machine();

}  // namespace tebuild::verify
