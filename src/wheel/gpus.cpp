#include "tebuild/wheel/gpus.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tebuild/base/embedded.hpp"

namespace tebuild::wheel {
namespace {

using binary::GpuTarget;

const nlohmann::json& gpu_data() {
  static const auto data = nlohmann::json::parse(embedded_file("data/gpus.json"));
  return data;
}

unsigned current_number(unsigned sm) {
  const auto renamed = std::ranges::find(known_gpus(), sm, &Gpu::former_sm);
  return sm == 0 || renamed == known_gpus().end() ? sm : renamed->sm;
}

}  // namespace

const std::vector<Gpu>& known_gpus() {
  static const std::vector<Gpu> gpus = [] {
    std::vector<Gpu> list;
    for (const nlohmann::json& gpu : gpu_data()["gpus"]) {
      list.push_back({gpu["sm"].get<unsigned>(), gpu["names"].get<Strings>(), gpu.value("formerly", 0U),
                      gpu.value("own_sass_only", false), gpu.value("driver", 0U)});
    }
    return list;
  }();
  return gpus;
}

GpuTarget sass_for(const model::Sm& sm) { return {GpuTarget::Kind::sass, sm.number, sm.suffix}; }

bool runs_on(const GpuTarget& code, unsigned sm) {
  const unsigned built = current_number(code.sm);
  const unsigned gpu = current_number(sm);
  if (code.kind == GpuTarget::Kind::lto) return false;  // input for a linker, not for the driver
  if (code.suffix == 'a') return built == gpu;
  if (code.kind == GpuTarget::Kind::ptx && code.suffix == 0) return built <= gpu;
  const auto known = std::ranges::find(known_gpus(), gpu, &Gpu::sm);
  if (known != known_gpus().end() && known->own_sass_only) return built == gpu;
  return built <= gpu && built / 10 == gpu / 10;
}

std::optional<GpuTarget> best_for(const binary::GpuCode& code, unsigned sm) {
  std::optional<GpuTarget> best;
  // In the map's order SASS precedes PTX, and within each a later target is a closer one.
  for (const auto& [target, images] : code.targets) {
    if (images.has_kernels && runs_on(target, sm) && (!best || best->kind == target.kind)) best = target;
  }
  return best;
}

bool has_kernels(const binary::GpuCode& code) {
  return std::ranges::any_of(code.targets, [](const auto& entry) { return entry.second.has_kernels; });
}

unsigned oldest_driver_for(const binary::GpuImage& image, unsigned cuda_major) {
  const nlohmann::json& drivers = gpu_data()["drivers"];
  const unsigned of_runtime = drivers["cuda"].value(std::to_string(cuda_major), 0U);
  const unsigned of_code =
      image.target.kind == GpuTarget::Kind::ptx
          ? drivers["ptx"].value(fmt::format("{}.{}", image.ptx_version / 10, image.ptx_version % 10), 0U)
          : of_runtime;
  if (of_code == 0) return 0;
  const bool is_zstd = image.compression == binary::GpuImage::Compression::zstd;
  return std::max({of_runtime, of_code, is_zstd ? drivers["zstd"].get<unsigned>() : 0});
}

Coverage coverage_of(const binary::GpuCode& code, unsigned sm) {
  Coverage coverage;
  for (const auto& [targets, count] : code.objects) {
    coverage.objects += count;
    // SASS precedes PTX in the set.
    const auto best = std::ranges::find_if(targets, [&](const GpuTarget& one) { return runs_on(one, sm); });
    if (best == targets.end()) {
      coverage.without_code += count;
    } else if (best->kind == GpuTarget::Kind::ptx) {
      coverage.by_jit += count;
    }
  }
  return coverage;
}

}  // namespace tebuild::wheel
