#include "tebuild/environment/toolkit.hpp"

#include <nlohmann/json.hpp>

#include "tebuild/base/embedded.hpp"

namespace tebuild::environment {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Toolkit::Base, image, suite, glibc)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Toolkit::RepairTools, python, packages, patchelf)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Toolkit::GccLimit, from_cuda, below, nvcc_accepts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Toolkit::Cuda, from_cuda, compiler_from, compiler, runtime)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Toolkit::Component, header, package, only_if_named)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Toolkit, base, arches, oldest_python, oldest_free_threaded_python, layers,
                                   installer, description_renderer, emulator, build_tools, repair_tools,
                                   beside_libraries, native_tools, exact_under_framework, fitted_to_framework,
                                   default_requirements, old_glibc_compiler, system_compiler_from_manylinux,
                                   gcc_limits, cuda, components)

const Toolkit& toolkit() {
  static const auto data = nlohmann::json::parse(embedded_file("data/toolkit.json")).get<Toolkit>();
  return data;
}

}  // namespace tebuild::environment
