#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tebuild/model/manifest.hpp"
#include "tebuild/wheel/gpu_images.hpp"

/// Which GPU runs which of a wheel's kernels, and with which driver.
namespace tebuild::wheel {

enum class KernelStatus { native, from_ptx, hollow, missing };

/// The kernels of one binary that have the same targets. A name counts once, however many objects have it.
struct KernelGroup {
  std::string binary;
  std::map<binary::GpuTarget, bool> is_hollow;  // for each target that has them
  Strings names;                                // sorted

  /// The target that the driver chooses on a GPU, native code first.
  std::optional<binary::GpuTarget> target_on(unsigned sm) const;
  KernelStatus status_on(unsigned sm) const;
};

struct Kernels {
  std::vector<KernelGroup> groups;
  /// The oldest driver that loads the code of each binary and target, such as 580; 0 where that is not known.
  std::map<std::pair<std::string, binary::GpuTarget>, unsigned> drivers;
  Diagnostics findings;  // about images that could not be read

  std::uint64_t count_on(unsigned sm, KernelStatus status) const;
  /// The oldest driver with which a GPU runs all the kernels that it has. Nothing if it has none, or if some
  /// code is not in data/gpus.json.
  std::optional<unsigned> oldest_driver_on(unsigned sm) const;
};

/// Unpacks all of the wheel's GPU code, and keeps only the names. `visit` sees each image meanwhile.
Kernels read_kernels(const Archive& archive, const Scan& scan,
                     const std::function<void(const UnpackedImage&)>& visit = {});

/// The CUDA major of the compiler and the runtime that a binary was built with; 0 if nothing tells.
unsigned cuda_major_of(const Binary& one);

/// Those of `known_gpus` that run any of the kernels. Empty for a wheel without kernels.
std::vector<model::GpuSupport> supported_gpus(const Kernels& kernels);
std::vector<model::GpuSupport> supported_gpus(const fs::path& wheel);

}  // namespace tebuild::wheel
