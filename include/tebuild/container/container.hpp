#pragma once

#include <string>
#include <vector>

#include "tebuild/container/engine.hpp"

namespace tebuild::container {

struct Mount {
  enum class Type { volume, bind };
  Type type = Type::volume;
  std::string source;
  std::string target;
  bool writable = false;
};

/// A container that is yet to run.
struct Container {
  std::string image;
  model::Arch arch = model::Arch::x86_64;
  std::vector<Mount> mounts;
  bool network = false;  // the host's, or none
  bool gpus = false;
  bool sees_host_cgroups = false;
  std::string memory;      // a limit, as the engine spells it
  Strings user_arguments;  // come last, and win
};

/// The engine's `run` up to the image's name, to which the caller adds options, that name and arguments.
Strings run_arguments(const Engine& engine, const Container& container, const std::string& name);

}  // namespace tebuild::container
