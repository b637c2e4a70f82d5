#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tebuild/model/target.hpp"

namespace tebuild::environment {

/// Why no builder image can be made for a row, on any machine.
struct Obstacle {
  std::string message;
  std::string fix;
  Location where;   // in the recipe
  std::string key;  // of the row, where the cause is its `value`
  std::string value;
};

/// Reads no file and asks no engine. Of a prebuilt target it judges only `prebuilt`. A text with a
/// placeholder that only the row's image can fill is judged later, by the overload below.
std::vector<Obstacle> find_obstacles(const model::Project& project, const model::Target& target);
std::vector<Obstacle> find_obstacles(const model::Target& target, const model::Variables& names);

/// Only its message and fix are set.
std::optional<Obstacle> judge_python(const std::string& python);

/// An entry of `cuda_components`: "cudnn" and ">=9.3" of "cuDNN >=9.3".
struct ComponentEntry {
  std::string name;
  std::string version;
};
ComponentEntry parse_component(std::string_view entry);

/// Whether tebuild has packages of this CUDA for that arch.
bool can_install_cuda(const std::string& cuda, model::Arch arch);

}  // namespace tebuild::environment
