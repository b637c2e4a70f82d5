#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "tebuild/agent/task_log.hpp"
#include "tebuild/container/engine.hpp"
#include "tebuild/environment/lock_file.hpp"
#include "tebuild/environment/options.hpp"
#include "tebuild/environment/part.hpp"
#include "tebuild/sys/clock.hpp"

namespace tebuild::environment {

/// The images of one engine. Safe to share between threads.
class Images {
 public:
  virtual ~Images() = default;

  virtual container::ImageInfo base(model::Arch arch, agent::TaskLog& log) = 0;
  /// An image that the user named. One of another arch is refused.
  virtual container::ImageInfo named(const std::string& name, model::Arch arch, agent::TaskLog& log) = 0;
  /// Builds what is missing of `layers` on the base, and returns the name of the last.
  virtual std::string stack(const std::vector<Layer>& layers, model::Arch arch, agent::TaskLog& log) = 0;
};

/// Finds, pulls and builds them.
class EngineImages : public Images {
 public:
  EngineImages(container::Engine engine, const EngineOptions& options, const LockFile& lock,
               sys::Deadline deadline);

  container::ImageInfo base(model::Arch arch, agent::TaskLog& log) override;
  container::ImageInfo named(const std::string& name, model::Arch arch, agent::TaskLog& log) override;
  std::string stack(const std::vector<Layer>& layers, model::Arch arch, agent::TaskLog& log) override;

 private:
  std::unique_lock<std::timed_mutex> take_turn(agent::TaskLog& log);
  void pull(const std::string& name, model::Arch arch, agent::TaskLog& log);
  container::ImageInfo find_named(const std::string& name, model::Arch arch, agent::TaskLog& log);
  container::ImageInfo find_base(model::Arch arch, agent::TaskLog& log);
  void build(const std::string& name, const std::string& parent, const Layer& layer, model::Arch arch,
             agent::TaskLog& log);

  container::Engine engine_;
  const EngineOptions& options_;
  const LockFile& lock_;
  sys::Deadline deadline_;
  std::timed_mutex mutex_;
  std::map<model::Arch, container::ImageInfo> bases_;
  Strings ready_;
};

/// The name under which a bootstrapped or pulled base image is kept.
std::string local_base_name(model::Arch arch);
/// Makes the base image from Debian's packages, with no registry. Returns its name.
std::string bootstrap_base(const container::Engine& engine, model::Arch arch, agent::TaskLog& log);

}  // namespace tebuild::environment
