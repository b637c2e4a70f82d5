#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "tebuild/binary/kernels.hpp"
#include "tebuild/wheel/scan.hpp"

namespace tebuild::wheel {

/// One cubin or PTX file of a wheel. Its views last only as long as the visit.
struct UnpackedImage {
  const Binary* member = nullptr;
  binary::GpuImage header;  // its target, which has the kind, and how it is stored
  /// It is PTX that was compiled with -rdc, which the driver loads only by linking it with the member's
  /// others.
  bool is_link_input = false;
  std::string_view bytes;  // as `cuModuleLoadData` takes them, so a NUL follows
  std::vector<binary::Kernel> kernels;
};

/// Visits each image that `Binary::gpu` counts, but those for link-time optimisation, in order and on the
/// calling thread. Other threads unpack the next ones meanwhile. Returns the findings about members that are
/// damaged.
Diagnostics for_each_gpu_image(const Archive& archive, const Scan& scan,
                               const std::function<void(const UnpackedImage&)>& visit);

}  // namespace tebuild::wheel
