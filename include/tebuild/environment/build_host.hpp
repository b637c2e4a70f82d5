#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "tebuild/agent/runner.hpp"
#include "tebuild/environment/images.hpp"

namespace tebuild::environment {

/// The volumes that tebuild keeps on an engine.
inline constexpr const char* packages_volume = "tebuild-packages";
inline constexpr const char* compilers_volume = "tebuild-compilers";
inline constexpr const char* ccache_volume = "tebuild-ccache";  // only where the cache folder is out of reach

container::Mount packages_mount(bool writable = false);
container::Mount compilers_mount(bool writable = false);

/// The machine of one engine, with its images, its volumes and a way to run tasks there. Safe to share
/// between threads.
class BuildHost {
 public:
  BuildHost(container::Engine engine, std::unique_ptr<agent::Runner> runner, std::unique_ptr<Images> images,
            const EngineOptions& options);

  const container::Engine& engine() const { return engine_; }
  agent::Runner& runner() { return *runner_; }
  Images& images() { return *images_; }

  /// Measured on first use.
  agent::Machine machine(agent::TaskLog& log);
  /// Whether the engine can give a container a GPU, which is found by trying.
  bool has_gpu(agent::TaskLog& log);
  /// The cache folder's, or a volume where the engine cannot see that.
  container::Mount ccache_mount(agent::TaskLog& log);
  /// Each is mounted if the engine can read it in the cache folder: a large core takes seconds to copy.
  void give_wheels(const std::vector<fs::path>& wheels, agent::Sandbox& sandbox, agent::TaskLog& log);

  /// Runs a task in the installer image, with the network, the caller's settings and the store writable.
  /// The clients retry single requests; the further tries here are for a download that breaks off.
  template <typename Request>
  typename Request::Result download(Request request, agent::TaskLog& log, const fs::path& output = {},
                                    int tries = download_tries) {
    agent::Sandbox sandbox = prepare_download(request, log);
    sandbox.output = output;
    typename Request::Result result;
    retry_downloads(tries, log, [&] { result = runner_->run(request, sandbox, log); });
    return result;
  }

  /// Installs parts with a C++ compiler at hand, for a requirement that has only an sdist.
  agent::InstallResult install_with_compiler(agent::InstallRequest request, agent::TaskLog& log);

 private:
  static constexpr int download_tries = 3;

  agent::Sandbox installer_sandbox(agent::TaskLog& log);
  agent::Sandbox prepare_download(agent::Download& request, agent::TaskLog& log);
  void retry_downloads(int tries, agent::TaskLog& log, const std::function<void()>& attempt);
  container::Mount shared_ccache_mount() const;
  agent::Machine probe(agent::TaskLog& log);

  container::Engine engine_;
  std::unique_ptr<agent::Runner> runner_;
  std::unique_ptr<Images> images_;
  const EngineOptions& options_;
  std::timed_mutex mutex_;
  std::optional<agent::Machine> machine_;
  std::optional<bool> has_gpu_;
  std::timed_mutex installer_mutex_;
  std::string installer_image_;
};

}  // namespace tebuild::environment
