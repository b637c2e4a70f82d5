#include "tebuild/wheel/kernels.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "tebuild/wheel/gpus.hpp"

namespace tebuild::wheel {
namespace {

/// Collects the kernels of one binary after another.
class KernelReader {
 public:
  void add(const UnpackedImage& image) {
    if (image.member != member_) end_member();
    member_ = image.member;
    if (image.kernels.empty()) return;
    const binary::GpuTarget& target = image.header.target;
    for (const binary::Kernel& kernel : image.kernels) {
      auto known = by_name_.find(kernel.name);
      if (known == by_name_.end()) known = by_name_.emplace(kernel.name, Targets()).first;
      const auto same = std::ranges::find(known->second, target, &Targets::value_type::first);
      if (same == known->second.end()) {
        known->second.emplace_back(target, kernel.is_hollow);
      } else {
        same->second = same->second && kernel.is_hollow;
      }
    }
    const unsigned needed = oldest_driver_for(image.header, cuda_major_of(*member_));
    unsigned& driver = kernels_.drivers.try_emplace({member_->path, target}, needed).first->second;
    driver = driver == 0 || needed == 0 ? 0 : std::max(driver, needed);
  }

  Kernels finish() && {
    end_member();
    return std::move(kernels_);
  }

 private:
  using Targets = std::vector<std::pair<binary::GpuTarget, bool>>;  // and whether it is hollow for each
  struct NameHash : std::hash<std::string_view> {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
  };

  void end_member() {
    std::map<std::map<binary::GpuTarget, bool>, Strings> groups;
    while (!by_name_.empty()) {
      auto kernel = by_name_.extract(by_name_.begin());
      groups[{kernel.mapped().begin(), kernel.mapped().end()}].push_back(std::move(kernel.key()));
    }
    for (auto& [targets, names] : groups) {
      std::ranges::sort(names);
      kernels_.groups.push_back({member_->path, targets, std::move(names)});
    }
  }

  const Binary* member_ = nullptr;
  std::unordered_map<std::string, Targets, NameHash, std::equal_to<>> by_name_;
  Kernels kernels_;
};

}  // namespace

std::optional<binary::GpuTarget> KernelGroup::target_on(unsigned sm) const {
  binary::GpuCode code;
  for (const auto& [target, hollow] : is_hollow) code.targets[target].has_kernels = true;
  return best_for(code, sm);
}

KernelStatus KernelGroup::status_on(unsigned sm) const {
  const std::optional<binary::GpuTarget> target = target_on(sm);
  if (!target) return KernelStatus::missing;
  if (is_hollow.at(*target)) return KernelStatus::hollow;
  return target->kind == binary::GpuTarget::Kind::sass ? KernelStatus::native : KernelStatus::from_ptx;
}

std::uint64_t Kernels::count_on(unsigned sm, KernelStatus status) const {
  std::uint64_t count = 0;
  for (const KernelGroup& group : groups) count += group.status_on(sm) == status ? group.names.size() : 0;
  return count;
}

std::optional<unsigned> Kernels::oldest_driver_on(unsigned sm) const {
  std::optional<unsigned> oldest;
  const auto gpu = std::ranges::find(known_gpus(), sm, &Gpu::sm);
  for (const KernelGroup& group : groups) {
    const std::optional<binary::GpuTarget> target = group.target_on(sm);
    if (!target) continue;
    const unsigned needed = drivers.at({group.binary, *target});
    if (needed == 0) return std::nullopt;
    oldest = std::max({oldest.value_or(0), needed, gpu == known_gpus().end() ? 0 : gpu->first_driver});
  }
  return oldest;
}

unsigned cuda_major_of(const Binary& one) {
  unsigned major = one.gpu.toolkit;
  for (const auto& [library, needed] : one.cuda_libraries()) major = std::max(major, needed);
  return major;
}

std::vector<model::GpuSupport> supported_gpus(const Kernels& kernels) {
  std::vector<model::GpuSupport> supported;
  for (const Gpu& gpu : known_gpus()) {
    const auto has_code = [&](const KernelGroup& group) { return group.target_on(gpu.sm).has_value(); };
    if (std::ranges::none_of(kernels.groups, has_code)) continue;
    supported.push_back({gpu.sm, kernels.oldest_driver_on(gpu.sm).value_or(0),
                         kernels.count_on(gpu.sm, KernelStatus::from_ptx) > 0,
                         kernels.count_on(gpu.sm, KernelStatus::missing) > 0});
  }
  return supported;
}

std::vector<model::GpuSupport> supported_gpus(const fs::path& wheel) {
  const Archive archive(wheel);
  return supported_gpus(read_kernels(archive, scan_wheel(archive, {})));
}

Kernels read_kernels(const Archive& archive, const Scan& scan,
                     const std::function<void(const UnpackedImage&)>& visit) {
  KernelReader reader;
  Diagnostics findings = for_each_gpu_image(archive, scan, [&](const UnpackedImage& image) {
    reader.add(image);
    if (visit) visit(image);
  });
  Kernels kernels = std::move(reader).finish();
  kernels.findings = std::move(findings);
  return kernels;
}

}  // namespace tebuild::wheel
