#pragma once

#include "tebuild/agent/tasks/common.hpp"

/// The records of a wheel's repair.
namespace tebuild::agent {

/// How to link, and what to do to the binaries of the wheel that comes out. See repair/.
struct RepairRequest {
  std::string tools;           // the path of a part; "" leaves the wheel as it is
  std::string packages;        // the part with the packages of its Python
  std::string libraries;       // a part too, or ""
  Strings libstdcxx_versions;  // the newest that may be linked dynamically
  bool strip = false;
  bool relink = false;        // rewrite each RPATH
  Variables library_folders;  // by the pattern of a soname
  bool bundle = false;
  Strings exclude;
  std::string package;  // for the SBOM; "" for the name that it is built under
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RepairRequest, tools, packages, libraries, libstdcxx_versions, strip,
                                   relink, library_folders, bundle, exclude, package)

/// After a missing library or another problem, the wheel is as the backend made it.
struct RepairResult {
  double seconds = 0;
  Strings bundled;
  Strings without_licence;
  std::string missing_library;
  std::string problem;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RepairResult, seconds, bundled, without_licence, missing_library, problem)

}  // namespace tebuild::agent
