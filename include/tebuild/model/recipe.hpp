#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tebuild/base/diagnostic.hpp"
#include "tebuild/base/text.hpp"
#include "tebuild/model/arch.hpp"
#include "tebuild/model/shipping.hpp"
#include "tebuild/model/tuple.hpp"
#include "tebuild/model/waiver.hpp"

namespace tebuild::model {

/// `core` and `extension` stand under `wheels:` and are rows of the matrix.
/// `pure` and `sdist` stand under `companions:`, are built once, and are not rows.
enum class WheelKind { core, extension, pure, sdist };

/// The values of `publish_to`.
enum class PublishTo { github, pypi };
constexpr auto enum_names(PublishTo) { return std::array{"github", "pypi"}; }

/// Each is a program and its arguments.
using Commands = std::vector<Strings>;

/// As many as one matrix of GitHub Actions has jobs.
inline constexpr int most_slices = 256;

/// A wheel's `test:`.
struct SmokeTest {
  Strings imports;
  Strings requirements;  // installed beside the wheels
  Variables env;
  Strings optional;     // patterns for the paths of binaries that need not load
  Commands commands;    // run beside the project's test files
  Strings gpu_command;  // argv; run only where there is a GPU
};

/// One entry of `wheels:` or `companions:`. Each setting has a row in src/model/recipe_keys.cpp, and
/// its texts may hold `{placeholders}`.
struct Recipe {
  std::string name;
  WheelKind kind = WheelKind::extension;
  Location where;
  Strings needs;  // names of cores and companions

  std::string package;        // the distribution's name; a wheel built under another one is renamed
  std::string asset;          // the file name on the release, when it is not the installable one
  std::string local_version;  // added to the version, in the file name and METADATA alike
  std::string manylinux;      // the symbol ceiling, such as "2_28"

  std::string source;     // instead of the project's
  std::string directory;  // of setup.py or pyproject.toml in a checkout
  std::string prebuilt;   // a file or a requirement, instead of building

  std::string build_python;  // for kinds whose rows have no `python`
  std::string framework;     // a name in data/frameworks.json; "" for the default
  std::string nvcc;          // a later minor of the row's CUDA to compile with
  Strings cuda_components;   // beside the compiler and the runtime
  Strings build_requirements;
  Strings system_packages;  // Debian's
  Variables env;
  Variables checkout_env;  // not for builds from an sdist
  Variables config_settings;
  Strings precompile;  // headers
  Commands before_build;
  Commands after_build;
  std::string slices;  // a number, `auto`, or ""
  bool force_gencode = false;
  bool network = false;
  std::optional<Method> method;  // by default the engine's arch decides
  std::string torch_index;       // where torch comes from when PyPI's is for another CUDA
  Waivers waive;                 // rules of data/wheel-rules.json: its own, and those of the whole file

  Strings publish_to = {name_of(PublishTo::github)};
  Strings shared_by;  // tuples that differ only in these keys get one wheel

  Shipping shipping;
  SmokeTest test;

  bool goes_to(PublishTo place) const { return contains(publish_to, name_of(place)); }
  bool is_companion() const { return kind == WheelKind::pure || kind == WheelKind::sdist; }
};

/// Whether a recipe's `prebuilt` is a path, and not a requirement or a URL.
bool is_wheel_path(const std::string& prebuilt);

}  // namespace tebuild::model
