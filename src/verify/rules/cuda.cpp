#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "tebuild/verify/rules.hpp"
#include "tebuild/wheel/gpus.hpp"
#include "tebuild/wheel/libraries.hpp"

namespace tebuild::verify {
namespace {

void check_cuda_major(Subject& wheel, unsigned major, const std::string& promise) {
  const std::string fix = fmt::format("build it with `cuda` {}, or rename it with `tebuild tag`", major);
  bool proven = false;
  for (const Binary& one : wheel.scan.binaries) {
    const auto libraries = one.cuda_libraries();
    for (const auto& [library, needed] : libraries) {
      if (needed == major) continue;
      wheel.report.add("cuda-major",
                       fmt::format("{} needs {}, of CUDA {}, and {}", one.path, library, needed, promise),
                       fix, {promise + std::to_string(needed), one.path, library});
    }
    // With a static runtime, only the compiler's marks are left. Older code still runs on a newer driver.
    if (libraries.empty() && one.gpu.toolkit != 0 && one.gpu.toolkit != major) {
      const std::string problem = fmt::format("has GPU code from CUDA {}, and {}", one.gpu.toolkit, promise);
      wheel.report.add(one.gpu.toolkit > major ? Severity::error : Severity::warning, "cuda-major",
                       one.path + " " + problem, fix, {problem, one.path});
    }
    proven = proven || !libraries.empty() || one.gpu.toolkit != 0;
  }
  if (!proven && has_kernels(wheel.scan.gpu_code())) {
    wheel.report.add(Severity::unverified, "cuda-major",
                     promise + ", and no binary shows which CUDA it was built with");
  }
}

void check_cuda_claims(Subject& wheel, const std::vector<unsigned>& named) {
  const unsigned asked = wheel.expected.cuda_major;
  for (const unsigned major : named) {
    check_cuda_major(wheel, major, fmt::format("the name says cu{}", major));
    const unsigned other = asked == 0 ? named[0] : asked;
    if (major == other) continue;
    wheel.report.add("cuda-major",
                     fmt::format("the name says cu{}, and {} CUDA {}", major,
                                 asked == 0 ? "also" : "its target has", other),
                     "use {cuda_major} in its `package`, `asset` and `local_version`");
  }
  if (asked != 0 && std::ranges::count(named, asked) == 0)
    check_cuda_major(wheel, asked, fmt::format("its target has CUDA {}", asked));
}

/// An ABI that nothing states, and that only follows from the framework, binds just the imports from that.
void check_cxx11_abi(Subject& wheel, bool cxx11, const std::string& promise, bool is_stated) {
  bool proven = false;
  for (const Binary& one : wheel.scan.binaries) {
    for (const AbiEvidence& evidence : one.abi) {
      proven = true;
      if (evidence.cxx11 == cxx11 || !(is_stated || evidence.from_framework)) continue;
      wheel.report.add(evidence.from_framework ? Severity::error : Severity::warning, "cxx11-abi",
                       fmt::format("{} {} {}, of the {} ABI, and {}", one.path,
                                   evidence.from_framework ? "imports" : "has", evidence.symbol,
                                   evidence.cxx11 ? "C++11" : "pre-C++11", promise),
                       "use {CXX11_ABI} in the name, and leave -D_GLIBCXX_USE_CXX11_ABI to the framework",
                       {promise, one.path});
    }
  }
  if (is_stated && !proven)
    wheel.report.add(Severity::unverified, "cxx11-abi", promise + ", and no symbol shows either ABI");
}

void check_abi_claims(Subject& wheel, std::optional<bool> named) {
  const auto spelled = [](bool cxx11) { return std::string(cxx11 ? "cxx11abiTRUE" : "cxx11abiFALSE"); };
  const Expectation& expected = wheel.expected;
  if (named) check_cxx11_abi(wheel, *named, "the name says " + spelled(*named), true);
  if (!expected.cxx11_abi || expected.cxx11_abi == named) return;
  const std::string promise = "its target has " + spelled(*expected.cxx11_abi);
  if (named && expected.states_cxx11_abi) {
    wheel.report.add("cxx11-abi", fmt::format("the name says {}, and {}", spelled(*named), promise));
  } else {
    check_cxx11_abi(wheel, *expected.cxx11_abi, promise, expected.states_cxx11_abi);
  }
}

}  // namespace

void check_claims(Subject& wheel) {
  const packaging::NameClaims claims = packaging::claims_of(wheel.name);
  check_cuda_claims(wheel, claims.cuda_majors);
  check_abi_claims(wheel, claims.cxx11_abi);
}

void check_bundled_drivers(const Archive& archive, Subject& wheel) {
  const auto is_driver = [](const std::string& name) {
    return contains(name, ".so") && is_driver_library(without_hash(name));
  };
  std::set<std::string> paths;
  for (const binary::ZipMember& member : archive.zip().members()) {
    if (is_driver(base_name(member.name))) paths.insert(member.name);
  }
  for (const Binary& one : wheel.scan.binaries) {
    if (is_driver(one.elf.soname)) paths.insert(one.path);
  }
  for (const std::string& path : paths) {
    if (contains("/" + path, "/stubs/")) {
      wheel.report.add(Severity::warning, "bundled-driver",
                       path + " is a stub of the NVIDIA driver, fit only for linking",
                       "keep its folder out of every RPATH", {"stub", "", path});
    } else {
      wheel.report.add(
          "bundled-driver",
          path + " is a bundled NVIDIA driver library, which works with one kernel driver only",
          "leave it out, as with `auditwheel repair --exclude libcuda.so.1`: the host provides it",
          {"driver", "", path});
    }
  }
}

}  // namespace tebuild::verify
