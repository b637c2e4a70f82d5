#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tebuild/base/text.hpp"
#include "tebuild/model/sm.hpp"
#include "tebuild/packaging/requirement.hpp"

namespace tebuild::adopt {

/// A key's one value, or an item of its list or mapping.
struct Setting {
  std::string value;    // a template in a mapping, and else YAML; an item without one is its name
  std::string comment;  // starts with "guess:" unless the project states it or a rehearsal has shown it
  bool needs_cuda = false;
};
using Settings = std::map<std::string, Setting>;  // by name; a key's one value has none
using WheelKeys = std::map<std::string, Settings>;

/// The versions of Python, the framework or CUDA that a project supports.
struct Supported {
  Strings named;  // whole series, such as 3.12 or 12; none if it names none
  std::vector<packaging::Specifier> range;
  std::string origin;     // of `named`
  std::string preferred;  // if the current one would not do

  bool in_range(const std::string& version) const;
};

/// How many Pythons one wheel serves.
enum class PythonAbi : std::uint8_t { one, stable, none };

/// Where a project's files are.
struct Layout {
  fs::path top;           // all that its build reads is in this folder
  std::string directory;  // from there to its setup.py or pyproject.toml
};

/// What is known of a project's build. An `origin` says from where.
struct ProjectSurvey {
  Layout layout;
  bool has_build_file = false;
  bool compiles = false;
  std::string name;
  std::string name_origin;
  std::string repository;
  std::string repository_origin;
  std::string tag;          // a template, unless its releases have the usual one
  std::string pypi_origin;  // what shows that it is on PyPI; "" if nothing does
  bool has_sdist = false;

  Supported python;
  Supported framework;
  Supported cuda;
  Strings arches;
  PythonAbi python_abi = PythonAbi::one;

  bool uses_framework = false;
  bool setup_imports_framework = false;
  std::string other_framework;       // that the build needs, such as jax
  bool includes_stable_abi = false;  // of its framework
  bool includes_unstable_abi = false;
  bool uses_cuda = false;
  bool has_kernels = false;
  model::SmList gpus;
  std::string gpus_origin;
  unsigned newest_refused_gpu = 0;

  std::string asset;              // the name that its installer downloads, as a template
  Strings declared_requirements;  // of `[build-system]`
  WheelKeys wheel;
  WheelKeys sdist;
  Strings imports;
  Strings warnings;
};

/// The top of the git checkout that has this project, or an empty path.
fs::path checkout_of(const fs::path& folder);
/// The folder may be the project's, or have that as its only one.
Layout find_layout(const fs::path& folder);

/// Runs none of the project's files. Throws Error if its pyproject.toml is not valid.
ProjectSurvey survey_project(const Layout& layout);
/// A project that only copies files needs none of what its texts may mention.
void treat_as_pure_python(ProjectSurvey& survey);

}  // namespace tebuild::adopt
