#pragma once

#include <string>
#include <vector>

#include "tebuild/agent/json.hpp"
#include "tebuild/model/tuple.hpp"

/// What the agent sees a project's build do, whether that fails or not.
namespace tebuild::agent {

using model::Variables;

/// An environment variable that the project's own code read, or an option of its CMake or meson files.
struct BuildSetting {
  std::string kind;  // "variable", "cmake" or "meson"
  std::string name;
  std::string value;  // the one that it had, or else the project's default
  Strings words;      // the texts that the project compares it with, or splits it at
  std::string help;
  std::string place;  // "setup.py:21", if that is known
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BuildSetting, kind, name, value, words, help, place)

struct Observations {
  std::string backend;  // such as "mesonpy"; "" if no build has begun
  std::vector<BuildSetting> settings;
  Variables gpu_questions;   // where the project called each function that asks for a GPU
  Strings cuda_sources;      // the files that it gave nvcc
  std::string gpus;          // the targets that it named there, as a row's `sm`
  std::string rejected_gpu;  // the target for which a rehearsal's nvcc refused a file
  Strings addresses;         // those that it asked for, and did not get
  Strings requirements;      // those that the backend asked for after a failure, and that are not installed

  std::string wheel;     // the file's name; the next two are of its contents
  Strings modules;       // the top-level ones
  Strings kernel_texts;  // CUDA sources, which must then be compiled at run time
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Observations, backend, settings, gpu_questions, cuda_sources, gpus,
                                   rejected_gpu, addresses, requirements, wheel, modules, kernel_texts)

}  // namespace tebuild::agent
