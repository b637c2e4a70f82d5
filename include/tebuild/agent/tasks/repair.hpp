#pragma once

#include "tebuild/agent/tasks/common.hpp"

/// The records of a wheel's repair.
namespace tebuild::agent {

struct RepairResult {
  Strings bundled;          // the new members
  Strings without_licence;  // the bundled libraries for which no licence was found
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RepairResult, bundled, without_licence)

/// A member that is a program, a shared library or a static one, of the wheel's arch.
struct RepairedBinary {
  std::string member;
  std::string installed;  // see wheel::installed_path
  bool is_loadable = false;
  Strings strip;     // the options of `strip`; empty to leave it as it is
  Strings needless;  // the needed libraries that it is to lose
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RepairedBinary, member, installed, is_loadable, strip, needless)

/// Where the libraries outside a wheel come from, by the patterns of their names. Folders are installed ones.
struct LibraryPolicy {
  std::string site_packages;
  Strings system;                      // every system has these, so only a project's own is bundled
  Strings exclude;                     // never bundled
  Strings needless;                    // a bundled library loses its need for these
  Variables from_pip;                  // the folder of each in NVIDIA's packages
  Variables from_framework;            // the folder of each in the framework
  bool framework_is_optional = false;  // as for a core, which then gets a copy to fall back on
  Strings of_needed_wheels;            // the installed paths of their libraries
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LibraryPolicy, site_packages, system, exclude, needless, from_pip,
                                   from_framework, framework_is_optional, of_needed_wheels)

/// Rewrites a built wheel in place. It runs in the container that built the wheel: see Sandbox::kept.
struct RepairRequest {
  static constexpr const char* task = "repair.task.repair";
  static constexpr Activity activity = Activity::repair;
  using Result = RepairResult;
  std::string file;      // in `dist` of the output folder
  std::string tools;     // the part with patchelf and the Python that does the repair
  std::string packages;  // the part with that Python's packages
  std::vector<RepairedBinary> binaries;
  bool relink = false;  // makes each binary reach its libraries from where it is installed
  bool bundle = false;
  LibraryPolicy policy;
  std::string libraries;      // the part of `libraries`, or ""
  std::string package;        // for the SBOM; "" for the name that the wheel is built under
  std::string debug_archive;  // in the output folder, for what `strip` removes; "" to drop that
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RepairRequest, file, tools, packages, binaries, relink, bundle, policy,
                                   libraries, package, debug_archive)

}  // namespace tebuild::agent
