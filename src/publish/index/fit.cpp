#include "tebuild/publish/index/fit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <set>

#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/packaging/manylinux.hpp"
#include "tebuild/wheel/gpus.hpp"

namespace tebuild::publish {
namespace {

using Candidates = std::vector<const OfferedWheel*>;

bool is_for_arch(const OfferedWheel& offered, const std::string& arch) {
  return std::ranges::any_of(
      packaging::platforms_of(offered.name.platform_tag), [&](const packaging::Platform& platform) {
        using enum packaging::Platform::Kind;
        return platform.kind == any || (platform.kind != other && platform.kind != musllinux &&
                                        (arch.empty() || platform.arch == arch));
      });
}

bool is_for_python(const OfferedWheel& offered, const std::string& python) {
  const auto is_its_minor = [&](unsigned minor) {
    return packaging::minor_version(python) == fmt::format("3.{}", minor);
  };
  const auto takes_abi = [&](const std::string& abi) {
    return abi == "none" || abi.ends_with('t') == python.ends_with('t') || abi == "abi3t";
  };
  return python.empty() || (std::ranges::any_of(offered.pythons, is_its_minor) &&
                            std::ranges::any_of(split(offered.name.abi_tag, '.'), takes_abi));
}

std::string glibc_of(const OfferedWheel& offered) {
  const auto platform = packaging::oldest_manylinux_in(offered.name.platform_tag);
  return platform ? replace_all(platform->glibc, "_", ".") : "";
}

std::string pythons_text(const Candidates& wheels) {
  Strings names;
  for (const OfferedWheel* offered : wheels) {
    if (offered->pythons.empty()) continue;
    const std::string name =
        fmt::format("3.{}{}{}", offered->pythons.front(), offered->name.abi_tag.ends_with('t') ? "t" : "",
                    offered->pythons.size() > 1 ? " or later" : "");
    if (!contains(names, name)) names.push_back(name);
  }
  std::ranges::stable_sort(names, packaging::numbers_less);
  return listed(names);
}

/// Judges one offer for one machine. After a miss it goes on as if that had been a match, to find the others.
class Fitter {
 public:
  Fitter(const Machine& machine, Installer installer) : machine_(machine), installer_(installer) {}

  Fit run(const Offer& offer) && {
    check_framework(offer);
    check_cuda(*offer.choice);
    for (const OfferedPackage& package : offer.packages) {
      package_ = package.name;
      fit_.wheels.push_back(choose(package));
      check_gpus(*fit_.wheels.back());
      check_requirements(*fit_.wheels.back()->entry, *offer.choice);
    }
    if (machine_.driver != 0 && machine_.driver < fit_.oldest_driver)
      miss("driver", fmt::format("it needs driver {} or later, and this one is {}", fit_.oldest_driver,
                                 machine_.driver));
    return std::move(fit_);
  }

 private:
  /// Several packages may miss in one way, which is one reason.
  void miss(const char* kind, std::string clause) {
    if (kinds_.insert(kind).second) fit_.misses.push_back(std::move(clause));
  }

  void need_driver(unsigned driver) { fit_.oldest_driver = std::max(fit_.oldest_driver, driver); }

  /// A wheel fits another patch of its framework only if its own requirements say so.
  static bool accepts_version(const Offer& offer, const std::string& installed) {
    const Choice& choice = *offer.choice;
    const std::string version = packaging::public_version(installed);
    if (std::is_eq(packaging::compare_versions(version, choice.framework_version))) return true;
    if (packaging::minor_version(version) != packaging::minor_version(choice.framework_version)) return false;
    // A nightly, or the build in one of NVIDIA's images, has an ABI of its own.
    const auto parsed = packaging::parse_version(version);
    if (!parsed || parsed->is_prerelease()) return false;
    return choice.framework_version == packaging::minor_version(version) ||
           std::ranges::any_of(offer.packages[0].wheels[0].entry->requirements, [&](const std::string& line) {
             const auto pin = packaging::parse_requirement(line);
             return pin && pin->name == choice.framework && pin->allows(*parsed) &&
                    std::ranges::any_of(pin->specifiers, [](const auto& each) {
                      return each.op != "!=" && !each.op.starts_with('>');
                    });
           });
  }

  void check_framework(const Offer& offer) {
    const Choice& choice = *offer.choice;
    if (choice.framework.empty()) return;
    const std::string wanted = choice.framework + " " + choice.framework_version;
    const auto found = machine_.frameworks.find(choice.framework);
    if (found == machine_.frameworks.end()) {
      if (!machine_.frameworks.empty() || choice.requirement.empty())
        miss("framework", fmt::format("it is for {}, which this Python does not have", wanted));
      return;
    }
    const InstalledFramework& installed = found->second;
    if (!accepts_version(offer, installed.version))
      miss("framework", fmt::format("it is for {}, not {}", wanted, installed.version));
    if (!choice.cxx11_abi.empty() && !installed.cxx11_abi.empty() && choice.cxx11_abi != installed.cxx11_abi)
      miss("abi", fmt::format("it is for a {} {} the C++11 ABI", choice.framework,
                              choice.cxx11_abi == "true" ? "with" : "without"));
    compare_cuda(choice.cuda, installed.cuda, "this " + choice.framework);
  }

  /// An installer would replace a framework that the wheel's requirements exclude.
  void check_requirements(const IndexEntry& entry, const Choice& choice) {
    for (const std::string& line : entry.requirements) {
      const auto installed = machine_.frameworks.find(packaging::requirement_name(line));
      if (installed == machine_.frameworks.end()) continue;
      const auto required = packaging::parse_requirement(line);
      const auto version = packaging::parse_version(installed->second.version);
      // A stated version has no local part to compare.
      if (required && version && required->marker.empty() && !required->allows(*version) &&
          (installed->second.is_here || !contains(line, "+")))
        miss("framework", fmt::format("{} requires {}, not {}", package_, line, installed->second.version));
      if (required && required->marker.empty() && choice.cuda != "cpu")
        compare_cuda(packaging::major_version(choice.cuda), installed->second.cuda, "this " + required->name);
    }
  }

  /// A runtime also serves what was built with an earlier minor of its CUDA.
  void compare_cuda(const std::string& built, const std::string& present, const std::string& whose) {
    const auto words = [](const std::string& cuda) { return cuda == "cpu" ? "the CPU" : "CUDA " + cuda; };
    if (built.empty() || present.empty() || built == present) return;
    const bool is_same_major = packaging::major_version(built) == packaging::major_version(present);
    if (!is_same_major || (contains(present, ".") && packaging::numbers_less(present, built)))
      miss("cuda", fmt::format("it is for {}, and {} is for {}", words(built), whose, words(present)));
  }

  void check_cuda(const Choice& choice) {
    compare_cuda(choice.cuda, machine_.cuda, "--cuda");
    if (choice.cuda.empty()) return;
    const bool wants_cpu = machine_.cuda == "cpu" || (machine_.frameworks.contains(choice.framework) &&
                                                      machine_.frameworks.at(choice.framework).cuda == "cpu");
    if (choice.cuda == "cpu") {
      if (machine_.gpus && !machine_.gpus->empty() && !wants_cpu) miss("cuda", "it would not use the GPU");
      return;
    }
    need_driver(wheel::first_driver_of(packaging::major_version(choice.cuda)));
    if (machine_.gpus && machine_.gpus->empty()) miss_gpu();
  }

  void miss_gpu() { miss("gpu", "it needs an NVIDIA GPU"); }

  /// Keeps the candidates that pass, unless none does.
  bool narrow(Candidates& wheels, const std::function<bool(const OfferedWheel&)>& passes) const {
    if (std::ranges::none_of(wheels, [&](const OfferedWheel* offered) { return passes(*offered); }))
      return false;
    std::erase_if(wheels, [&](const OfferedWheel* offered) { return !passes(*offered); });
    return true;
  }

  const OfferedWheel* choose(const OfferedPackage& package) {
    Candidates wheels;
    for (const OfferedWheel& offered : package.wheels) wheels.push_back(&offered);
    if (!narrow(wheels, [&](const OfferedWheel& one) { return is_for_arch(one, machine_.arch); }))
      miss("arch", fmt::format("{} has no wheel for Linux on {}", package_, machine_.arch));
    if (!narrow(wheels, [&](const OfferedWheel& one) { return is_for_python(one, machine_.python); }))
      miss("python",
           fmt::format("{} is for Python {}, not {}", package_, pythons_text(wheels), machine_.python));
    if (!narrow(wheels, [&](const OfferedWheel& one) {
          return machine_.glibc.empty() || !packaging::numbers_less(machine_.glibc, glibc_of(one));
        }))
      miss("glibc", fmt::format("{} needs glibc {}, and this one is {}", package_, glibc_of(*wheels[0]),
                                machine_.glibc));
    // Installers prefer the narrowest tags.
    std::ranges::stable_sort(wheels, {}, [](const OfferedWheel* one) { return one->pythons.size(); });
    const OfferedWheel* variant = best_variant(wheels, machine_.driver);
    if (variant != nullptr && installer_ == Installer::uv) return variant;
    if (narrow(wheels, [](const OfferedWheel& one) { return one.name.label.empty(); })) return wheels[0];
    if (installer_ != Installer::uv)
      miss("installer", fmt::format("{} has only wheel variants, which need `uv pip install`", package_));
    if (variant == nullptr) variant = best_variant(wheels, 0);
    if (variant != nullptr) return variant;
    miss_every_variant(wheels);
    return wheels[0];
  }

  /// uv chooses by the newest GPU alone. With a `driver` of 0, the variant for the oldest driver is the best.
  const OfferedWheel* best_variant(const Candidates& wheels, unsigned driver) const {
    const unsigned sm = !machine_.gpus || machine_.gpus->empty() ? 0 : std::ranges::max(*machine_.gpus);
    const OfferedWheel* best = nullptr;
    std::tuple<unsigned, std::vector<int>, std::string> best_place;
    for (const OfferedWheel* offered : wheels) {
      if (offered->name.label.empty()) continue;
      if (!offered->entry->is_described) return offered;  // so that `which` reads its properties
      const auto preference = wheel::preference(offered->properties, sm, driver);
      if (!preference) continue;
      const unsigned oldest = offered->properties.empty() ? ~0U : wheel::promised_driver(offered->properties);
      const std::tuple place(driver == 0 ? oldest : 0, *preference, offered->name.label);
      if (best != nullptr && place >= best_place) continue;
      best = offered;
      best_place = place;
    }
    return best;
  }

  void miss_every_variant(const Candidates& wheels) {
    if (!machine_.gpus || machine_.gpus->empty()) return miss_gpu();
    Strings labels;
    for (const OfferedWheel* offered : wheels) labels.push_back(offered->name.label);
    miss("gpu", fmt::format("{} has no variant for {}, only {}", package_,
                            gpu_name(std::ranges::max(*machine_.gpus)), listed(labels)));
  }

  void check_gpus(const OfferedWheel& offered) {
    if (!kinds_.contains("gpu")) need_driver(wheel::promised_driver(offered.properties));
    const std::vector<model::GpuSupport>& supported = offered.entry->gpus;
    if (supported.empty() || !machine_.gpus) return;
    if (machine_.gpus->empty()) miss_gpu();
    for (const unsigned sm : *machine_.gpus) {
      const auto found = std::ranges::find(supported, sm, &model::GpuSupport::sm);
      if (found == supported.end()) {
        Strings numbers;
        for (const model::GpuSupport& gpu : supported) numbers.push_back(std::to_string(gpu.sm));
        const bool is_known = std::ranges::count(wheel::known_gpus(), sm, &wheel::Gpu::sm) > 0;
        miss("gpu", fmt::format("{} runs on sm {}, and {} {}", package_, listed(numbers),
                                is_known ? "not on" : "tebuild does not know", gpu_name(sm)));
        continue;
      }
      need_driver(found->driver);
      fit_.has_unknown_driver = fit_.has_unknown_driver || found->driver == 0;
      fit_.from_ptx = fit_.from_ptx || found->from_ptx;
      fit_.is_partial = fit_.is_partial || found->is_partial;
    }
  }

  const Machine& machine_;
  Installer installer_;
  std::string package_;
  std::set<std::string> kinds_;
  Fit fit_;
};

}  // namespace

Fit fit_of(const Offer& offer, const Machine& machine, Installer installer) {
  return Fitter(machine, installer).run(offer);
}

std::string gpu_name(unsigned sm) {
  const auto gpu = std::ranges::find(wheel::known_gpus(), sm, &wheel::Gpu::sm);
  return gpu == wheel::known_gpus().end() ? fmt::format("sm_{}", sm)
                                          : fmt::format("{} (sm_{})", join(gpu->names, ", "), sm);
}

}  // namespace tebuild::publish
