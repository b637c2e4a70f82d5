#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "tebuild/base/text.hpp"
#include "tebuild/model/arch.hpp"

namespace tebuild::container {

/// Every image, volume and container that tebuild makes has this label. Nothing without it is ever removed.
inline constexpr const char* own_label = "dev.tebuild";

struct ImageInfo {
  std::string id;
  std::string arch;    // tebuild may not build for this arch
  std::string digest;  // NAME@sha256:…, if the image came from a registry
  std::uint64_t size = 0;
};

/// The engine's name for an arch, such as "linux/arm64" for aarch64.
std::string platform_of(model::Arch arch);

/// A new name, by which `Engine::remove_orphans` knows a container of this run.
std::string new_container_name();

/// Docker or Podman, driven through its own command line so that contexts and DOCKER_HOST work.
class Engine {
 public:
  Engine(std::string program, model::Arch arch) : prefix_{std::move(program)}, arch_(arch) {}
  /// Finds `program`, or else the first of docker and podman that answers. `url` names a remote engine.
  static Engine find(const std::string& program, const std::string& url);

  bool is_podman() const { return podman_; }
  model::Arch arch() const { return arch_; }
  /// This and the next are what `find` needs to reach it again.
  const std::string& program() const { return prefix_.front(); }
  const std::string& url() const { return url_; }
  /// The engine's name and version, such as "podman 4.3.1".
  const std::string& description() const { return description_; }

  Strings command(const Strings& args) const;
  /// Returns stdout. Throws, with the engine's own words, if it fails.
  std::string call(const Strings& args) const;
  /// Calls the engine for a clean-up: it goes on after an interrupt, has a time limit, and never throws.
  std::optional<std::string> try_call(const Strings& args) const noexcept;
  bool answers() const;

  std::optional<ImageInfo> inspect_image(const std::string& name) const;
  /// Where one name has images for several platforms, describes the one for `arch`.
  std::optional<ImageInfo> inspect_image(const std::string& name, model::Arch arch) const;
  void remove_container(const std::string& name) const noexcept;
  /// Removes the containers of runs that were killed. Returns how many.
  int remove_orphans() const;

 private:
  Strings prefix_;
  Strings limits_;
  std::string url_;
  bool podman_ = false;
  model::Arch arch_;
  std::string description_;
};

/// Asks the image's registry, without a login, whether it has this tag. Throws if the answer is unclear.
bool registry_has(const std::string& image);

}  // namespace tebuild::container
