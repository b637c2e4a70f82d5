#include "tebuild/wheel/variant_properties.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "tebuild/packaging/manylinux.hpp"
#include "tebuild/wheel/gpus.hpp"

namespace tebuild::wheel {
namespace {

/// A wheel's GPU code, and the drivers that it needs.
class GpuNeeds {
 public:
  GpuNeeds(const Archive& archive, const Scan& scan)
      : arch(packaging::platforms_of(archive.name().platform_tag).front().arch) {
    bool is_rehearsed = false;
    for (const Binary& one : scan.binaries) {
      is_rehearsed = is_rehearsed || one.rehearsed;
      const binary::GpuCode& own = one.rehearsed ? *one.rehearsed : one.gpu;
      code.add(own);
      if (has_kernels(own)) by_binary.push_back(own);
      unsigned major = one.gpu.toolkit;
      for (const auto& [library, needed] : one.cuda_libraries()) major = std::max(major, needed);
      runtime_driver = std::max(runtime_driver, first_driver_of(std::to_string(major)));
    }
    if (!is_rehearsed && has_kernels(code)) kernels_ = read_kernels(archive, scan);
  }

  /// Nothing if data/gpus.json does not say. A rehearsal has no code that could need a driver.
  std::optional<unsigned> driver_on(unsigned sm) const {
    if (!kernels_) return runtime_driver;
    const std::optional<unsigned> driver = kernels_->oldest_driver_on(sm);
    return driver ? std::optional(std::max(*driver, runtime_driver)) : std::nullopt;
  }

  std::string arch;
  binary::GpuCode code;
  std::vector<binary::GpuCode> by_binary;  // those with kernels
  unsigned runtime_driver = 0;

 private:
  std::optional<Kernels> kernels_;
};

/// The GPUs that a machine of this arch can have. Those of Tegra are part of an ARM processor.
std::vector<Gpu> gpus_beside(const std::string& arch) {
  std::vector<Gpu> gpus = known_gpus();
  std::erase_if(gpus, [&](const Gpu& gpu) { return gpu.own_sass_only && arch == "x86_64"; });
  return gpus;
}

/// The GPU that has this number now, or had it in an older toolkit.
Gpu gpu_numbered(unsigned sm) {
  const auto found =
      std::ranges::find_if(known_gpus(), [&](const Gpu& gpu) { return gpu.sm == sm || gpu.former_sm == sm; });
  return found == known_gpus().end() ? Gpu{sm} : *found;
}

std::string gpu_words(const Gpu& gpu) {
  return gpu.names.empty() ? fmt::format("sm_{}", gpu.sm) : fmt::format("{} (sm_{})", gpu.names[0], gpu.sm);
}

bool is_native_on(const binary::GpuCode& code, unsigned sm) {
  const std::optional<binary::GpuTarget> best = best_for(code, sm);
  return best && best->kind == binary::GpuTarget::Kind::sass;
}

/// Native code may leave out kernels that are for other GPUs. PTX counts only if every object has it, or
/// else one small library would stand for the whole wheel.
bool can_promise(const binary::GpuCode& code, unsigned sm) {
  return is_native_on(code, sm) || (best_for(code, sm) && coverage_of(code, sm).without_code == 0);
}

std::vector<Gpu> gpus_accepting(const std::string& value, const std::string& arch) {
  std::vector<Gpu> gpus = gpus_beside(arch);
  std::erase_if(gpus, [&](const Gpu& gpu) { return !promises_gpu({{sm_feature, {value}}}, gpu.sm); });
  return gpus;
}

std::string real_value(unsigned sm) { return fmt::format("{}_real", gpu_numbered(sm).sm); }

std::set<unsigned> native_gpus(const GpuNeeds& needs, const model::SmSet& asked, Report& report) {
  std::set<unsigned> numbers;
  for (const model::Sm& sm : asked) {
    if (!is_native_on(needs.code, sm.number)) {
      report.refuse("sm-missing",
                    fmt::format("sm_{} is missing, so its variant cannot promise it", to_string(sm)),
                    "compile for it, or set `force_gencode`; `tebuild inspect` lists what the wheel has");
    }
    numbers.insert(gpu_numbered(sm.number).sm);
  }
  for (const auto& [target, images] : needs.code.targets) {
    const auto runs_there = [sm = target.sm](const binary::GpuCode& one) {
      return best_for(one, sm).has_value();
    };
    if (asked.empty() && images.has_kernels && target.kind == binary::GpuTarget::Kind::sass &&
        std::ranges::all_of(needs.by_binary, runs_there))
      numbers.insert(gpu_numbered(target.sm).sm);
  }
  return numbers;
}

/// One bound serves all GPUs. No machine has a driver that is older than its GPU, so a new GPU raises the
/// bound for the old ones only if its code needs more than that.
unsigned driver_for_all(const GpuNeeds& needs, const std::vector<Gpu>& gpus, Report& report) {
  std::set<unsigned> drivers;
  unsigned bound = 0;
  for (const Gpu& gpu : gpus) {
    const std::optional<unsigned> driver = needs.driver_on(gpu.sm);
    if (!driver) {
      report.refuse("variant-gpu", fmt::format("the driver that it needs on {} is not known", gpu_words(gpu)),
                    "leave it a plain wheel, or upgrade tebuild");
    }
    drivers.insert(*driver);
    if (*driver > gpu.first_driver) bound = std::max(bound, *driver);
  }
  return drivers.empty() ? 0 : std::max(bound, *drivers.begin());
}

/// Returns the oldest driver for the values that it adds. PTX is promised to a GPU family only where that
/// takes no native GPU's driver away.
unsigned add_gpus(const GpuNeeds& needs, const model::SmSet& asked, Strings& values, Report& report) {
  std::vector<Gpu> promised;
  for (const unsigned sm : native_gpus(needs, asked, report)) {
    if (const std::string why = why_unspellable(needs.code, sm, needs.arch); !why.empty())
      report.refuse("variant-gpu", why, "compile for that GPU too, or leave it a plain wheel");
    values.push_back(real_value(sm));
    promised.push_back(gpu_numbered(sm));
    std::ranges::copy(gpus_accepting(values.back(), needs.arch), std::back_inserter(promised));
  }
  const bool has_native_code = !values.empty();
  const unsigned native_driver = driver_for_all(needs, promised, report);
  for (const Gpu& first : known_gpus()) {
    const std::string value = fmt::format("{}_virtual", first.sm);
    const std::vector<Gpu> family = gpus_accepting(value, needs.arch);
    const auto compiles_ptx = [&](const Gpu& gpu) {
      const std::optional<unsigned> driver = needs.driver_on(gpu.sm);
      return best_for(needs.code, gpu.sm) && coverage_of(needs.code, gpu.sm).without_code == 0 && driver &&
             (!has_native_code || *driver <= std::max(native_driver, gpu.first_driver));
    };
    if (family.empty() || is_native_on(needs.code, first.sm) || !std::ranges::all_of(family, compiles_ptx))
      continue;
    values.push_back(value);
    promised.insert(promised.end(), family.begin(), family.end());
  }
  if (values.empty()) {
    report.refuse("variant-gpu", "no GPU can run all of its binaries",
                  "name the GPUs that it is for, in the row's `sm` or with --sm");
  }
  return has_native_code ? native_driver : driver_for_all(needs, promised, report);
}

GpuNeeds needs_of_wheel(const Archive& archive) {
  const Scan scan = scan_wheel(archive, {});
  Report report(archive.file());
  report.add(scan.findings);
  report.throw_if_errors();
  if (std::ranges::any_of(scan.binaries, &Binary::unreadable))
    report.refuse("variant-gpu", "some of its binaries cannot be read, so its GPUs are not known");
  return {archive, scan};
}

}  // namespace

std::string why_unspellable(const binary::GpuCode& code, unsigned sm, const std::string& arch) {
  for (const Gpu& gpu : gpus_accepting(real_value(sm), arch)) {
    if (can_promise(code, gpu.sm)) continue;
    return fmt::format("a variant for sm_{} is also installed on {}, which cannot run its code", sm,
                       gpu_words(gpu));
  }
  return {};
}

Properties derive_properties(const Archive& archive, const std::string& label, const model::SmSet& sm,
                             const std::vector<fs::path>& cores) {
  Report report(archive.file());
  GpuNeeds needs = needs_of_wheel(archive);
  unsigned driver = needs.runtime_driver;
  for (const fs::path& core : cores) {
    if (!has_kernels(needs.code) && label != null_label) needs = needs_of_wheel(Archive(core));
  }
  Properties properties;
  if (has_kernels(needs.code) && label == null_label)
    report.refuse("variant-gpu", "the label null means every machine, and it has GPU code",
                  "choose another label");
  if (label == null_label) return properties;
  if (has_kernels(needs.code)) {
    driver = std::max(driver, add_gpus(needs, sm, properties[sm_feature], report));
    std::ranges::sort(properties[sm_feature]);
  } else if (driver == 0) {
    report.refuse("variant-gpu", "it has no GPU code and needs no CUDA library, so no property describes it",
                  "leave it a plain wheel, or give it the label null, which fits every machine");
  }
  const std::string bound = cuda_that_implies(driver);
  if (bound.empty()) {
    report.refuse("variant-gpu", fmt::format("it needs driver {}, whose CUDA version is not known", driver),
                  "leave it a plain wheel, or upgrade tebuild");
  }
  properties[lower_bound_feature] = {bound};
  return properties;
}

Strings broken_promises(const Properties& properties, const Archive& archive, const Scan& scan) {
  const GpuNeeds needs(archive, scan);
  if (!has_kernels(needs.code) && properties.empty()) return {};
  const unsigned promised = promised_driver(properties);
  unsigned needed = has_kernels(needs.code) ? 0 : needs.runtime_driver;
  Strings stranded;
  for (const Gpu& gpu : gpus_beside(needs.arch)) {
    if (!has_kernels(needs.code) || !promises_gpu(properties, gpu.sm)) continue;
    const unsigned driver = needs.driver_on(gpu.sm).value_or(0);
    if (!can_promise(needs.code, gpu.sm)) stranded.push_back(gpu_words(gpu));
    if (driver > gpu.first_driver) needed = std::max(needed, driver);
  }
  Strings broken;
  if (!stranded.empty())
    broken.push_back("its variant is installed on " + listed(stranded) + ", which cannot run it");
  if (needed > promised) {
    broken.push_back(fmt::format("its variant is installed with {}, and it needs driver {}",
                                 promised == 0 ? "any driver" : fmt::format("driver {}", promised), needed));
  }
  return broken;
}

}  // namespace tebuild::wheel
