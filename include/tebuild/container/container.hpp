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
  bool network = false;  // whether it gets the host's network; otherwise it has none
  bool gpus = false;
  bool sees_host_cgroups = false;
  std::string memory;      // a limit, as the engine spells it
  Strings user_arguments;  // these come last, so they override tebuild's own
};

/// Whether it has any network, perhaps through the user's arguments.
bool has_network(const Container& container);
/// Takes the network away, whatever the user's arguments say.
void disconnect(Container& container);

/// The arguments of the engine's `run`. The caller adds more options, the image's name and the command.
Strings run_arguments(const Engine& engine, const Container& container, const std::string& name);

}  // namespace tebuild::container
