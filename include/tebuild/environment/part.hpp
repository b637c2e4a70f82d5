#pragma once

#include <string>
#include <vector>

#include "tebuild/agent/tasks.hpp"
#include "tebuild/base/named_enum.hpp"
#include "tebuild/model/arch.hpp"
#include "tebuild/model/framework.hpp"

namespace tebuild::environment {

/// Debian packages, as one image on top of the one before.
struct Layer {
  std::string name;
  Strings packages;
  std::string key;  // of the definition, in the lock file
  Strings pins;

  const Strings& wanted() const { return pins.empty() ? packages : pins; }
};

enum class PartRole {
  python,
  native_python,
  emulator,
  ccache,
  compiler,
  framework,
  nvcc,
  cuda,
  tools,
  requirements,
  libraries,
  repair,
  repair_packages,
  test,
  installer,
  renderer
};
constexpr auto enum_names(PartRole) {
  return std::array{"python",          "native-python", "emulator",  "ccache",
                    "compiler",        "framework",     "nvcc",      "cuda",
                    "tools",           "requirements",  "libraries", "repair",
                    "repair-packages", "test",          "installer", "renderer"};
}

/// Each has a docker/agent/from_NAME.py.
enum class PartSource { conda, pypi, debian, pip };
constexpr auto enum_names(PartSource) { return std::array{"conda", "pypi", "debian", "pip"}; }

/// A folder of packages in the engine's store: see docker/agent/install/store.py.
struct Part {
  PartRole role = PartRole::python;
  PartSource source = PartSource::conda;
  model::Arch arch = model::Arch::x86_64;
  Strings specs;
  bool has_compiler = false;  // then no smoke test sees it
  double estimated_gb = 0.3;
  std::string emulates;                         // an arch
  const model::Framework* framework = nullptr;  // the one that it contains

  // For those from an index:
  Strings requirements;             // the project's, in one spelling, for both `tools` and `requirements`
  Strings project_specs;            // this part's share of those, as they are written
  model::Variables unless_present;  // header → spec, wanted unless the framework brings it in such a version
  Strings exclude;
  std::string index;
  std::string python;            // the version that they are for, if it is not the row's
  Strings over, beside, prefer;  // paths of other parts

  // These change which versions are chosen, and so the path, but not the key:
  std::vector<agent::FrameworkBuild> fit;  // that will load what is built with it
  Strings overrides;                       // of what the parts in `over` pin
  std::string indexes;                     // a digest of the caller's
  std::string glibc;  // that its packages must run on, if that is older than the base image's

  std::string key;          // of the definition
  std::string key_in_lock;  // the same, unless the lock file has only an older release's key
  Strings pins;
  /// Until it is installed, a link that is named after all that is asked of it. Then the folder that is named
  /// after its contents, so that equal packages give equal compiler commands.
  std::string path;

  /// In keys, plans and manifests: its role, or the name of its framework.
  std::string name() const { return framework != nullptr ? framework->name : name_of(role); }
  const Strings& wanted() const { return pins.empty() ? specs : pins; }
};

/// Whether a component's spec limits its version. The others are extras of the toolkit, and have CUDA's.
bool has_own_version(const std::string& spec);

/// What a builder image consists of.
struct Packages {
  std::vector<Layer> layers;
  std::vector<Part> parts;

  const Part* find(PartRole role) const;
  /// "" when there is no such part.
  std::string path_of(PartRole role) const;
  /// The paths of the parts with these roles. Absent parts are skipped.
  Strings paths_of(std::initializer_list<PartRole> roles) const;
};

struct LockFile;

/// The key of a part's definition. `under_key` is the key of the part that it depends on.
std::string lock_key(const Part& part, const std::string& row_python, const std::string& under_key,
                     const std::string& build_system_text = "");
/// Gives a part that key, its pins and its path.
Part locate(Part part, const std::string& key, const LockFile* lock = nullptr);

agent::PartRequest request_for(const Part& part);

}  // namespace tebuild::environment
