#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "tebuild/builder/journal.hpp"
#include "tebuild/builder/options.hpp"
#include "tebuild/builder/plan.hpp"
#include "tebuild/container/engine.hpp"

namespace tebuild::builder {

/// Runs a program with its output in the journal; throws if it fails, or if time runs out.
using LoggedRun = std::function<void(const Strings& argv, const std::string& what, Journal& journal)>;

/// Finds, pulls, bootstraps and builds the images of one engine.
class Images {
 public:
  Images(const container::Engine& engine, const EngineOptions& options, const Lock& lock, LoggedRun run);

  container::ImageInfo base(const std::string& arch, Journal& journal);
  /// An image that the user named. One of another arch is refused.
  container::ImageInfo named(const std::string& name, const std::string& arch, Journal& journal);
  /// Builds what is missing of `layers` on the base, and returns the name of the last.
  std::string stack(const std::vector<Layer>& layers, const std::string& arch, Journal& journal);
  /// Makes the base image from Debian's packages, with no registry. Returns its name.
  std::string bootstrap(const std::string& arch, Journal& journal);
  /// name=version
  Strings debian_packages(const std::string& image, const std::string& arch) const;

 private:
  container::ImageInfo find_base(const std::string& arch, Journal& journal);
  void build(const std::string& name, const std::string& parent, const Layer& layer, const std::string& arch,
             Journal& journal);

  const container::Engine& engine_;
  const EngineOptions& options_;
  const Lock& lock_;
  LoggedRun run_;
  std::recursive_mutex mutex_;
  std::map<std::string, container::ImageInfo> bases_;
  Strings ready_;
};

}  // namespace tebuild::builder
