#pragma once

#include <map>
#include <string>
#include <vector>

#include "tebuild/base/text.hpp"
#include "tebuild/model/arch.hpp"
#include "tebuild/model/tuple.hpp"

namespace tebuild::environment {

/// data/toolkit.json: which packages make up a builder image.
struct Toolkit {
  struct Base {
    std::string image;
    std::string suite;
    std::string glibc;
  };
  struct RepairTools {
    std::string python;  // that of the base image's suite, since the installer compiles the modules
    Strings packages;
    /// From the `patchelf_from` of the arch: a mirror of conda-forge may lack it for Arm.
    std::string patchelf;
  };
  struct GccLimit {
    std::string from_cuda;
    std::string below;         // for the compiler that tebuild installs
    std::string nvcc_accepts;  // the newest major
  };
  struct Cuda {
    std::string from_cuda;
    std::string compiler_from;
    Strings compiler;
    Strings runtime;
  };
  struct Component {
    std::string header;
    std::string package;    // where it is not an extra of cuda-toolkit
    Strings only_if_named;  // packages that others depend on only to load them at run time
  };

  Base base;
  std::map<std::string, model::Variables> arches;
  std::string oldest_python;
  std::string oldest_free_threaded_python;
  std::map<std::string, Strings> layers;
  Strings description_renderer;
  Strings installer;
  Strings emulator;
  Strings build_tools;
  RepairTools repair_tools;
  Strings beside_libraries;       // whose headers the CMake and pkg-config files of others expect
  Strings native_tools;           // contain programs, which must be for the container's arch
  Strings exact_under_framework;  // prefixes of the pins that a framework needs exactly
  Strings fitted_to_framework;    // patterns for the libraries that a core shares with its framework
  Strings default_requirements;
  Strings old_glibc_compiler;
  std::string system_compiler_from_manylinux;
  std::vector<GccLimit> gcc_limits;
  std::vector<Cuda> cuda;
  std::map<std::string, Component> components;

  /// `debian`, `conda` and `triplet`, which are others' names for this arch, and `oldest_cuda`.
  const model::Variables& facts_of(model::Arch arch) const { return arches.at(name_of(arch)); }
};

const Toolkit& toolkit();

}  // namespace tebuild::environment
