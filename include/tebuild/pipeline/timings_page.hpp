#pragma once

#include <string>
#include <vector>

#include "tebuild/environment/costs.hpp"

namespace tebuild::pipeline {

struct Timings {
  std::string id;
  model::Variables steps;  // see BuildLog::timings
  std::vector<agent::Compile> compiles;
  environment::CostRecord costs;
  bool precompiles = false;
};

/// One HTML file that loads nothing else.
std::string timings_page(const Timings& timings);

}  // namespace tebuild::pipeline
