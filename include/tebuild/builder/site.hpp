#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "tebuild/builder/budget.hpp"
#include "tebuild/builder/images.hpp"
#include "tebuild/builder/job.hpp"
#include "tebuild/container/engine.hpp"

namespace tebuild::builder {

/// The volumes that tebuild keeps on an engine.
inline constexpr const char* packages_volume = "tebuild-packages";
inline constexpr const char* compilers_volume = "tebuild-compilers";
inline constexpr const char* ccache_volume = "tebuild-ccache";  // only where the cache folder is out of reach

/// One engine and what tebuild keeps on it: the place where jobs run. Safe to share between threads.
class Site {
 public:
  /// `out_of_time` is asked while anything long runs.
  Site(container::Engine engine, const EngineOptions& options, const Lock& lock,
       std::filesystem::path scratch, std::function<bool()> out_of_time);

  const container::Engine& engine() const { return engine_; }
  Images& images() { return images_; }
  /// Measured on first use, which also clears up after runs that were killed.
  const Machine& machine(Journal& journal);

  /// A job in the installer image, with the network, the host's settings and the store writable.
  Job download_job(const std::string& task, Journal& journal);
  /// Installs what is missing of `parts`. Returns each one's record, by role.
  Json provide(const Plan& plan, const std::vector<Part>& parts, Journal& journal);

  enum class Mount { packages, compilers, ccache };
  Strings mount(Mount what, bool writable) const;
  Strings limits() const;

  /// Returns the task's result. Throws a Failure that says why not.
  Json run(const Job& job, Journal& journal) const;
  /// For a task that ends in a command of the user's, on the user's terminal. Returns its exit code.
  int run_attached(const Job& job) const;

 private:
  bool should_stop() const;
  void throw_if_stopped() const;
  void run_logged(const Strings& argv, const std::string& what, Journal& journal) const;
  Strings run_command(const Job& job, std::string& name) const;
  Failure explain(const Json& report, int status, const std::string& container, Journal& journal) const;
  Machine probe(Journal& journal);

  container::Engine engine_;
  const EngineOptions& options_;
  std::filesystem::path scratch_;
  std::function<bool()> out_of_time_;
  Images images_;
  std::mutex mutex_;
  std::optional<Machine> machine_;
};

}  // namespace tebuild::builder
