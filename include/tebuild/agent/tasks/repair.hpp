#pragma once

#include "tebuild/agent/tasks/common.hpp"

/// The records of a wheel's repair.
namespace tebuild::agent {

struct RepairResult {
  Strings bundled;          // the new members
  Strings without_licence;  // the bundled libraries for which no licence was found
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RepairResult, bundled, without_licence)

/// Rewrites a built wheel in place. It runs in the container that built the wheel: see Sandbox::kept.
struct RepairRequest {
  static constexpr const char* task = "repair.task.repair";
  static constexpr Activity activity = Activity::repair;
  using Result = RepairResult;
  Arch arch = Arch::x86_64;
  std::string file;      // in `dist` of the output folder
  std::string tools;     // the part with patchelf and the Python that does the repair
  std::string packages;  // the part with that Python's packages
  std::map<std::string, std::vector<Strings>> commands;  // see repair::BinaryEdits
  bool bundle = false;
  Strings exclude;      // the patterns of the libraries that are not bundled
  Strings search;       // the folders in which libraries are sought before the system's
  std::string package;  // for the SBOM; "" for the name that the wheel is built under
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RepairRequest, arch, file, tools, packages, commands, bundle, exclude,
                                   search, package)

}  // namespace tebuild::agent
