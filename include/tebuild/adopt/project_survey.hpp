#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "tebuild/base/text.hpp"

namespace tebuild::adopt {

/// What a project's files suggest about its build. None of them is run.
struct ProjectSurvey {
  bool has_build_file = false;
  std::string name;
  std::string repository;
  bool uses_torch = false;
  bool uses_cuda = false;
  bool has_kernels = false;
  bool fixes_gpu_targets = false;
  /// How its installer spells torch in the name of a release asset, as a placeholder; "" without one.
  std::string torch_in_asset_name;
  Strings cuda_components;
  Strings build_requirements;
  Strings imports;
  std::map<std::string, std::string> env;
};

ProjectSurvey survey_project(const std::filesystem::path& folder);

}  // namespace tebuild::adopt
