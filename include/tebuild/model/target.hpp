#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "tebuild/base/diagnostic.hpp"
#include "tebuild/base/text.hpp"
#include "tebuild/model/tuple.hpp"

namespace tebuild::model {

using Variables = std::map<std::string, std::string>;

/// The `project:` section.
struct Project {
  std::string name;
  std::string source = ".";        // a folder, an sdist, or pypi:NAME==VERSION
  std::string repository;          // OWNER/NAME on GitHub
  std::string tag = "v{version}";  // the release tag under which installers look
  std::filesystem::path folder;    // of the release file; relative paths start here
};

/// `core` and `extension` stand under `wheels:` and are rows of the matrix.
/// `pure` and `sdist` stand under `companions:`, are built once, and are no rows.
enum class WheelKind { core, extension, pure, sdist };

/// A wheel's `test:`.
struct SmokeTest {
  Strings imports;
  Strings requirements;  // installed beside the wheels
  Variables env;
  Strings gpu_command;  // argv; run only where there is a GPU
};

/// One entry of `wheels:` or `companions:`. Its texts may hold `{placeholders}`: see names.hpp.
struct Recipe {
  std::string name;
  WheelKind kind = WheelKind::extension;
  Location where;

  std::string package;        // the distribution's name; a wheel built under another one is renamed
  std::string asset;          // the file name on the release, when it is not the installable one
  std::string local_version;  // added to the version, in the file name and METADATA alike
  std::string manylinux;      // the symbol ceiling, such as "2_28"
  Strings needs;              // names of cores and companions

  std::string source;     // instead of the project's
  std::string directory;  // of setup.py or pyproject.toml in a checkout
  std::string prebuilt;   // a file or a requirement, instead of building

  std::string build_python;  // for kinds whose rows have no `python`
  Strings cuda_components;   // beside the compiler and the runtime
  Strings build_requirements;
  Strings system_packages;  // Debian's
  Variables env;
  Variables checkout_env;  // not for builds from an sdist
  Variables config_settings;
  Strings precompile;  // headers
  bool force_gencode = false;
  bool network = false;
  std::string method;       // native, cross or emulated; chosen by the host when empty
  std::string torch_index;  // where torch comes from when PyPI's is for another CUDA

  SmokeTest test;
};

/// One thing to build. A file without `wheels:` has one for each tuple, with no recipe.
struct Target {
  std::string id;
  std::shared_ptr<const Recipe> recipe;  // with the overrides that match this row applied
  Tuple values;
  Strings needs;                   // ids, those of companions too
  std::string runner;              // several labels are joined with commas
  bool torch_has_old_abi = false;  // by the compatibility table; a `cxx11_abi` in `values` comes first

  bool is_companion() const {
    return recipe && (recipe->kind == WheelKind::pure || recipe->kind == WheelKind::sdist);
  }
};

}  // namespace tebuild::model
