#include <fmt/core.h>

#include <algorithm>

#include "tebuild/wheel/checks.hpp"
#include "tebuild/wheel/gpus.hpp"

namespace tebuild::wheel {
namespace {

using binary::GpuTarget;

void check_cuda_major(const Contents& contents, unsigned major, const std::string& promise, Report& report) {
  const std::string fix = fmt::format("build it with CUDA {}, or name it for the CUDA that it has", major);
  bool proven = false;
  for (const Binary& one : contents.binaries) {
    const auto libraries = one.cuda_libraries();
    for (const auto& [library, needed] : libraries) {
      if (needed == major) continue;
      report.error("cuda-major",
                   fmt::format("{} needs {}, of CUDA {}, and {}", one.path, library, needed, promise), fix);
    }
    // With a static runtime, only the compiler's marks are left. Older code still runs on a newer driver.
    if (libraries.empty() && one.gpu.toolkit != 0 && one.gpu.toolkit != major) {
      report.add(one.gpu.toolkit > major ? Severity::error : Severity::warning, "cuda-major",
                 fmt::format("{} has GPU code from CUDA {}, and {}", one.path, one.gpu.toolkit, promise),
                 fix);
    }
    proven = proven || !libraries.empty() || one.gpu.toolkit != 0;
  }
  if (!proven && has_kernels(contents.gpu_code())) {
    report.add(Severity::unverified, "cuda-major",
               promise + ", and no binary shows which CUDA it was built with");
  }
}

void check_cxx11_abi(const Contents& contents, bool cxx11, const std::string& promise, Report& report) {
  bool proven = false;
  for (const Binary& one : contents.binaries) {
    for (const AbiEvidence& evidence : one.abi) {
      proven = true;
      if (evidence.cxx11 == cxx11) continue;
      report.add(
          evidence.from_torch ? Severity::error : Severity::warning, "cxx11-abi",
          fmt::format("{} {} {}, of the {} ABI, and {}", one.path, evidence.from_torch ? "imports" : "has",
                      evidence.symbol, evidence.cxx11 ? "C++11" : "pre-C++11", promise),
          "take the name and -D_GLIBCXX_USE_CXX11_ABI from torch._C._GLIBCXX_USE_CXX11_ABI");
    }
  }
  if (!proven) report.add(Severity::unverified, "cxx11-abi", promise + ", and no symbol shows either ABI");
}

/// Family code runs wherever the plain target does, and nvcc refuses to make both.
bool has_native(const binary::GpuCode& code, const GpuTarget& wanted) {
  return std::ranges::any_of(code.targets, [&](const auto& entry) {
    const auto& [target, images] = entry;
    return images.has_kernels && target.kind == GpuTarget::Kind::sass && target.sm == wanted.sm &&
           (target.suffix == wanted.suffix || (target.suffix == 'f' && wanted.suffix == 0));
  });
}

/// What becomes of the GPUs that `wanted` would have served.
std::string consequence(const binary::GpuCode& code, const GpuTarget& wanted) {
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

void check_target(const std::vector<const Subject*>& holders, const GpuTarget& wanted, Subject& wheel) {
  binary::GpuCode code;
  Strings places;
  Strings lacking;
  bool read_all = true;
  for (const Subject* holder : holders) {
    for (const Binary& one : holder->contents.binaries) {
      read_all = read_all && !one.unreadable;
      if (!has_kernels(one.gpu)) continue;
      code.add(one.gpu);
      places.push_back(holder == &wheel ? one.path : one.path + " of " + holder->name.name);
      if (holder == &wheel && one.lacks_code_for(wanted.sm)) lacking.push_back(one.path);
    }
  }
  const std::string name = to_string(wanted);
  const std::string fix = fmt::format("compile with -gencode arch=compute_{},code={}", name.substr(3), name);
  if (has_native(code, wanted)) {
    for (const std::string& path : lacking) {
      wheel.report.add(Severity::warning, "sm-partial",
                       fmt::format("the wheel has {}, but {} has no code for that GPU", name, path), fix);
    }
  } else if (!read_all) {
    wheel.report.add(Severity::unverified, "sm-missing", name + " is in no binary that could be read");
  } else if (!places.empty()) {
    const std::string where =
        places.size() == 1 ? places[0] + " has" : fmt::format("its {} binaries have", places.size());
    wheel.report.error(
        "sm-missing",
        fmt::format("{} is missing: {} {}{}", name, where, list_targets(code), consequence(code, wanted)),
        fix);
  } else if (wheel.candidate->expected.has_core && holders.size() == 1) {
    wheel.report.add(Severity::unverified, "sm-missing", name + " must be in its core, which was not given",
                     "verify the two together");
  } else {
    wheel.report.error("sm-missing", name + " is missing: there is no GPU code at all",
                       fix + "; if the GPU code is in a core wheel, verify the two together");
  }
}

}  // namespace

void check_claims(const Contents& contents, const model::WheelName& name, const Expectation& expected,
                  Report& report) {
  const model::NameClaims claims = model::claims_of(name);
  const Numbers asked = numbers_of(expected.cuda_major);
  for (const unsigned major : claims.cuda_majors) {
    check_cuda_major(contents, major, fmt::format("the name says cu{}", major), report);
    const unsigned other = asked.empty() ? claims.cuda_majors[0] : asked[0];
    if (major == other) continue;
    report.error("cuda-major",
                 fmt::format("the name says cu{}, and {} CUDA {}", major,
                             asked.empty() ? "also" : "its target has", other),
                 "name it for one CUDA, the one that it is built with");
  }
  if (!asked.empty() && std::ranges::count(claims.cuda_majors, asked[0]) == 0) {
    check_cuda_major(contents, asked[0], fmt::format("its target has CUDA {}", asked[0]), report);
  }

  const auto spelled = [](bool cxx11) { return std::string(cxx11 ? "cxx11abiTRUE" : "cxx11abiFALSE"); };
  if (claims.cxx11_abi)
    check_cxx11_abi(contents, *claims.cxx11_abi, "the name says " + spelled(*claims.cxx11_abi), report);
  if (!expected.cxx11_abi || expected.cxx11_abi == claims.cxx11_abi) return;
  const std::string promise = "its target has " + spelled(*expected.cxx11_abi);
  if (claims.cxx11_abi) {
    report.error("cxx11-abi", fmt::format("the name says {}, and {}", spelled(*claims.cxx11_abi), promise));
  } else {
    check_cxx11_abi(contents, *expected.cxx11_abi, promise, report);
  }
}

void check_bundled_drivers(const Archive& archive, const Contents& contents, Report& report) {
  const auto is_driver = [](const std::string& library) {
    return is_listed("driver_libraries", without_hash(library));
  };
  std::set<std::string> paths;
  for (const binary::ZipMember& member : archive.zip().members()) {
    if (contains(member.name, ".so") && is_driver(base_name(member.name))) paths.insert(member.name);
  }
  for (const Binary& one : contents.binaries) {
    if (is_driver(one.elf.soname)) paths.insert(one.path);
  }
  for (const std::string& path : paths) {
    if (contains("/" + path, "/stubs/")) {
      report.add(Severity::warning, "bundled-driver",
                 path + " is a stub of the NVIDIA driver, fit only for linking",
                 "keep its folder out of every RPATH");
    } else {
      report.error("bundled-driver",
                   path + " is a bundled NVIDIA driver library, which works with one kernel driver only",
                   "leave it out, as with `auditwheel repair --exclude libcuda.so.1`: the host provides it");
    }
  }
}

void check_sm(Subject& wheel, const std::vector<const Subject*>& cores) {
  std::vector<const Subject*> holders = {&wheel};
  if (!has_kernels(wheel.contents.gpu_code())) holders.insert(holders.end(), cores.begin(), cores.end());
  for (const std::string& sm : wheel.candidate->expected.sm) {
    check_target(holders, parse_sm(sm), wheel);
  }
}

}  // namespace tebuild::wheel
