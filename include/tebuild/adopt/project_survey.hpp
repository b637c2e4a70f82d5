#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "tebuild/base/text.hpp"
#include "tebuild/model/sm.hpp"
#include "tebuild/packaging/requirement.hpp"

namespace tebuild::adopt {

/// A variable or a setting of the build.
struct Setting {
  std::string value;    // a template
  std::string comment;  // starts with "guess:" unless the project states it
  bool needs_cuda = false;
};
using Settings = std::map<std::string, Setting>;

/// The versions of Python, the framework or CUDA that a project supports.
struct Supported {
  Strings named;  // whole series, such as 3.12 or 12; none if it names none
  std::vector<packaging::Specifier> range;
  std::string origin;  // of `named`

  bool in_range(const std::string& version) const;
};

/// How many Pythons one wheel serves.
enum class PythonAbi : std::uint8_t { one, stable, none };

/// What a project's files suggest about its build. None of them is run. An `origin` is a file and line.
struct ProjectSurvey {
  bool has_build_file = false;
  bool compiles = false;
  std::string name;
  bool name_is_guess = false;
  std::string repository;

  Supported python;
  Supported framework;
  Supported cuda;
  Strings arches;
  PythonAbi python_abi = PythonAbi::one;

  bool uses_framework = false;
  std::string other_framework;       // that the build needs, such as jax
  bool includes_stable_abi = false;  // of its framework
  bool includes_unstable_abi = false;
  bool uses_cuda = false;
  bool has_kernels = false;
  bool builds_vendored_kernels = false;
  model::SmList gpus;
  std::string gpus_origin;
  /// Why `sm` would not reach nvcc without `force_gencode`; "" if it would.
  std::string ignores_sm;
  std::set<std::string> cuda_components;
  std::set<std::string> optional_components;
  std::set<std::string> libraries;  // of conda-forge
  bool uses_openmp = false;

  /// How its installer spells the framework in the name of a release asset, as a placeholder; or "".
  std::string framework_in_asset_name;
  std::string download_origin;  // where its build fetches something
  Strings build_requirements;
  Settings env;
  Settings config_settings;
  Strings imports;
  Strings warnings;
};

/// Throws Error if its pyproject.toml is not valid.
ProjectSurvey survey_project(const fs::path& folder);

}  // namespace tebuild::adopt
