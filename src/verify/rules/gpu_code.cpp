#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <set>

#include "tebuild/verify/rules.hpp"
#include "tebuild/wheel/gpus.hpp"

namespace tebuild::verify {
namespace {

using binary::GpuTarget;

bool has_sass(const binary::GpuCode& code, unsigned sm, char suffix) {
  const auto found = code.targets.find({GpuTarget::Kind::sass, sm, suffix});
  return found != code.targets.end() && found->second.has_kernels;
}

bool runs_natively(const binary::GpuCode& code, unsigned sm) {
  const std::optional<GpuTarget> best = best_for(code, sm);
  return best && best->kind == GpuTarget::Kind::sass;
}

/// Family code runs wherever the plain target does, and nvcc refuses to make both. Code for one GPU alone
/// stands for the plain target only if that leaves no GPU out: sm_90a does for 90, and sm_100a not for 100.
bool has_native(const binary::GpuCode& code, const GpuTarget& wanted) {
  if (has_sass(code, wanted.sm, wanted.suffix)) return true;
  if (wanted.suffix != 0) return false;
  const auto is_served = [&](const Gpu& gpu) {
    return !runs_on(wanted, gpu.sm) || runs_natively(code, gpu.sm);
  };
  return has_sass(code, wanted.sm, 'f') ||
         (has_sass(code, wanted.sm, 'a') && std::ranges::all_of(known_gpus(), is_served));
}

/// What becomes of the GPUs that `wanted` would have served.
std::string consequence(const binary::GpuCode& code, const GpuTarget& wanted) {
  if (wanted.kind == GpuTarget::Kind::ptx) return "; +PTX asks for it, so that later GPUs can compile it";
  Strings stranded;
  for (const Gpu& gpu : known_gpus()) {
    if (runs_on(wanted, gpu.sm) && !best_for(code, gpu.sm)) {
      stranded.insert(stranded.end(), gpu.names.begin(), gpu.names.end());
    }
  }
  if (!stranded.empty()) return "; " + join(stranded, ", ") + " cannot run it";
  const std::optional<GpuTarget> fallback = best_for(code, wanted.sm);
  if (!fallback) return "";
  return "; " + to_string(*fallback) +
         (fallback->kind == GpuTarget::Kind::ptx
              ? " PTX would cover it, but only by JIT compilation at first use"
              : " runs there, but is not what was asked for");
}

std::string list_targets(const binary::GpuCode& code) {
  Strings names;
  for (const auto& [target, images] : code.targets) {
    if (images.has_kernels) names.push_back(to_string(target));
  }
  return join(names, ", ");
}

std::string gencode_for(const GpuTarget& target) {
  const std::string name = to_string(target);
  return fmt::format("-gencode arch=compute_{},code={}", name.substr(name.find('_') + 1), name);
}

/// The GPU code that a wheel runs: its own, or that of its cores if it has none.
struct AvailableCode {
  binary::GpuCode code;
  Strings places;
  std::set<GpuTarget> compiled_for_link;
  bool read_all = true;
  bool is_in_unseen_core = false;
};

AvailableCode available_code(const Subject& wheel, const Linkage& linkage) {
  SubjectList holders = {&wheel};
  if (!has_kernels(wheel.scan.gpu_code())) {
    holders.insert(holders.end(), linkage.cores.begin(), linkage.cores.end());
    // An extension that opens its core at run time shows no link to it.
    std::ranges::copy_if(linkage.neighbours, std::back_inserter(holders), [&](const Subject* other) {
      // The variants of a core share its libraries' names, and only one of them shows as linked.
      const bool is_variant_of_core = std::ranges::any_of(linkage.cores, [&](const Subject* core) {
        return core->distribution == other->distribution && core->name.label != other->name.label;
      });
      return is_variant_of_core ||
             (linkage.cores.empty() && !other->is_external() && !other->scan.gpu_code().targets.empty());
    });
  }
  AvailableCode available;
  for (const Subject* holder : holders) {
    for (const Binary& one : holder->scan.binaries) {
      available.read_all = available.read_all && !one.unreadable;
      available.compiled_for_link.insert(one.gpu.compiled_for_link.begin(), one.gpu.compiled_for_link.end());
      if (!has_kernels(one.gpu)) continue;
      available.code.add(one.gpu);
      available.places.push_back(holder == &wheel ? one.path : one.path + " of " + holder->name.name);
    }
  }
  available.is_in_unseen_core = available.places.empty() && wheel.expected.has_core && holders.size() == 1;
  return available;
}

void report_missing_target(const AvailableCode& available, const GpuTarget& wanted, Report& report) {
  const std::string name = to_string(wanted);
  const std::string fix = fmt::format("compile with {}, or set `force_gencode`", gencode_for(wanted));
  if (!available.read_all) {
    report.add(Severity::unverified, "sm-missing", name + " is in no binary that could be read");
  } else if (available.is_in_unseen_core) {
    report.add(Severity::unverified, "sm-missing", name + " must be in its core, which was not given",
               "give `tebuild verify` both wheels");
  } else if (wanted.kind == GpuTarget::Kind::sass && available.compiled_for_link.contains(wanted)) {
    report.add("sm-missing",
               name + " is missing: it was compiled with -rdc=true, and no device link includes it",
               fmt::format("run `nvcc -dlink` with {} too, and link its output", gencode_for(wanted)));
  } else if (available.places.empty() && available.compiled_for_link.empty()) {
    report.add(
        "sm-missing", name + " is missing: there is no GPU code at all",
        "turn the project's CUDA on, with its variable under `env` or its option under `config_settings`, "
        "which `tebuild init --rehearse` looks for; if the GPU code is in a core wheel, give `tebuild "
        "verify` both");
  } else {
    const Strings& places = available.places;
    const std::string where = places.empty()       ? "it has no linked GPU code"
                              : places.size() == 1 ? places[0] + " has "
                                                   : fmt::format("its {} binaries have ", places.size());
    report.add("sm-missing",
               fmt::format("{} is missing: {}{}{}", name, where, list_targets(available.code),
                           consequence(available.code, wanted)),
               fix);
  }
}

std::string share_of(std::uint64_t count, const Coverage& coverage) {
  return coverage.objects == 1 ? "" : fmt::format(" in {} of its {} objects", count, coverage.objects);
}

/// Gives the library one warning, whichever of the GPUs it falls short on.
void check_objects(const Binary& one, const std::set<unsigned>& gpus, Report& report) {
  Strings gaps;
  Strings flags;
  for (const unsigned sm : gpus) {
    const Coverage coverage = coverage_of(one.gpu, sm);
    if (coverage.without_code > 0)
      gaps.push_back(fmt::format("no code for sm_{}{}", sm, share_of(coverage.without_code, coverage)));
    if (coverage.by_jit > 0)
      gaps.push_back(fmt::format("only PTX for sm_{}{}", sm, share_of(coverage.by_jit, coverage)));
    if (coverage.without_code + coverage.by_jit > 0) flags.push_back(gencode_for(sass_for({sm})));
  }
  if (gaps.empty()) return;
  report.add("sm-partial", fmt::format("{} has {}", one.path, join(gaps, ", and ")),
             fmt::format("compile every file with {}, unless those kernels are only for other GPUs",
                         join(flags, " ")),
             {.path = one.path});
}

}  // namespace

void check_rehearsed_code(Subject& wheel) {
  for (Binary& one : wheel.scan.binaries) {
    if (!one.rehearsed) continue;
    if (wheel.expected.rehearsal) {
      one.gpu.objects.clear();  // an nvcc before 12.4 has made real code, for one target
      one.gpu.add(*one.rehearsed);
    } else {
      wheel.report.add("rehearsed", one.path + " was compiled by a rehearsal, so its kernels are missing",
                       "build it without --rehearse; empty any build folder that --run-arg mounts",
                       {"rehearsed", one.path});
    }
  }
}

void check_gpu_code(Subject& wheel, const Linkage& linkage) {
  const Expectation& expected = wheel.expected;
  const AvailableCode available = available_code(wheel, linkage);
  std::set<unsigned> served;
  for (const model::Sm& sm : expected.sm) {
    if (has_native(available.code, sass_for(sm))) {
      served.insert(sm.number);
    } else {
      report_missing_target(available, sass_for(sm), wheel.report);
    }
  }
  for (const model::Sm& sm : expected.ptx) {
    const GpuTarget wanted{GpuTarget::Kind::ptx, sm.number, sm.suffix};
    const auto found = available.code.targets.find(wanted);
    const bool has_ptx = found != available.code.targets.end() && found->second.has_kernels;
    if (!has_ptx && served.contains(sm.number)) report_missing_target(available, wanted, wheel.report);
  }
  for (const Gpu& gpu : known_gpus()) {
    if (wheel.variant && promises_gpu(*wheel.variant, gpu.sm) && runs_natively(available.code, gpu.sm))
      served.insert(gpu.sm);
  }
  for (const Binary& one : wheel.scan.binaries) check_objects(one, served, wheel.report);
  if (expected.is_compiled && expected.cuda_major != 0 && expected.sm.empty() && available.places.empty() &&
      available.compiled_for_link.empty() && available.read_all && !available.is_in_unseen_core &&
      !wheel.scan.binaries.empty()) {
    wheel.report.add(
        "no-gpu-code",
        fmt::format("its row has CUDA {} and no `sm`, and it contains no GPU code", expected.cuda_major),
        "give the row an `sm`: many projects skip their kernels on a machine without a GPU");
  }
}

}  // namespace tebuild::verify
