#include "tebuild/environment/build_host.hpp"

#include <fmt/core.h>

#include <map>

#include "tebuild/environment/cache_folder.hpp"
#include "tebuild/environment/choose_packages.hpp"
#include "tebuild/environment/download_settings.hpp"
#include "tebuild/environment/toolkit.hpp"

namespace tebuild::environment {
namespace {

constexpr const char* ccache_target = "/opt/tebuild/cache";
constexpr const char* cache_folder_target = "/opt/tebuild/cache-folder";
constexpr const char* first_row_is_busy = "another row, which is setting the engine up";

}  // namespace

container::Mount packages_mount(bool writable) {
  return {.source = packages_volume, .target = "/opt/tebuild/packages", .writable = writable};
}

container::Mount compilers_mount(bool writable) {
  return {.source = compilers_volume, .target = "/opt/tebuild/compilers", .writable = writable};
}

BuildHost::BuildHost(container::Engine engine, std::unique_ptr<agent::Runner> runner,
                     std::unique_ptr<Images> images, const EngineOptions& options)
    : engine_(std::move(engine)), runner_(std::move(runner)), images_(std::move(images)), options_(options) {}

container::Mount BuildHost::shared_ccache_mount() const {
  return {container::Mount::Type::bind, (cache_path(options_) / "ccache").string(), ccache_target, true};
}

container::Mount BuildHost::ccache_mount(agent::TaskLog& log) {
  if (machine(log).shares_cache) return shared_ccache_mount();
  return {.source = ccache_volume, .target = ccache_target, .writable = true};
}

void BuildHost::give_wheels(const std::vector<fs::path>& wheels, agent::Sandbox& sandbox,
                            agent::TaskLog& log) {
  // An engine refuses two things at one path.
  std::map<std::string, fs::path> by_name;
  for (const fs::path& wheel : wheels) by_name["wheels/" + wheel.filename().string()] = wheel;
  for (const auto& [name, wheel] : by_name) {
    const std::string source = fs::absolute(wheel).lexically_normal();
    if (source.starts_with((cache_path(options_) / "").string()) && machine(log).reads_cache_folder) {
      const std::string target = fmt::format("{}/{}", agent::task_folder, name);
      sandbox.container.mounts.push_back({container::Mount::Type::bind, source, target});
    } else {
      sandbox.files[name] = wheel;
    }
  }
}

agent::Sandbox BuildHost::installer_sandbox(agent::TaskLog& log) {
  // Asking `images_` again would wait for a layer that is being built.
  const auto turn = agent::wait_for(installer_mutex_, first_row_is_busy, log);
  if (installer_image_.empty()) installer_image_ = images_->stack({installer_layer()}, engine_.arch(), log);
  return {.container = {.image = installer_image_, .arch = engine_.arch()}};
}

agent::Machine BuildHost::probe(agent::TaskLog& log) {
  agent::Sandbox sandbox = installer_sandbox(log);
  sandbox.container.sees_host_cgroups = true;
  sandbox.container.memory = options_.memory;
  sandbox.container.user_arguments = options_.run_arguments;
  const container::Mount ccache = shared_ccache_mount();
  const container::Mount whole{container::Mount::Type::bind, cache_path(options_), cache_folder_target};
  sandbox.container.mounts = {ccache, whole};
  // A remote engine may have a folder of the same name, so the container must find these very files.
  fs::create_directories(ccache.source);
  const sys::TemporaryFolder in_ccache(ccache.source, ".probe-");
  const sys::TemporaryFolder in_whole(whole.source, ".probe-");
  const agent::ProbeRequest request{ccache.target / in_ccache.path().filename(),
                                    whole.target / in_whole.path().filename()};
  try {
    return runner_->run(request, sandbox, log);
  } catch (const agent::Failure& failure) {
    if (failure.cause() != agent::Cause::engine) throw;
  }
  sandbox.container.mounts.clear();
  return runner_->run(request, sandbox, log);
}

agent::Machine BuildHost::machine(agent::TaskLog& log) {
  const auto turn = agent::wait_for(mutex_, first_row_is_busy, log);
  if (!machine_) {
    machine_ = probe(log);
    if (!machine_->shares_cache)
      log.progress("the engine cannot see the cache folder, so the compiler cache is a volume there");
  }
  return *machine_;
}

bool BuildHost::has_gpu(agent::TaskLog& log) {
  const auto turn = agent::wait_for(mutex_, first_row_is_busy, log);
  if (!has_gpu_) {
    agent::Sandbox sandbox = installer_sandbox(log);
    sandbox.container.gpus = true;
    try {
      has_gpu_ = runner_->run(agent::ProbeRequest{}, sandbox, log).has_gpu;
    } catch (const agent::Failure& failure) {
      if (failure.cause() != agent::Cause::engine) throw;
      has_gpu_ = false;
    }
  }
  return *has_gpu_;
}

agent::Sandbox BuildHost::prepare_download(agent::Download& request, agent::TaskLog& log) {
  request = {download_variables(), request_for(installer_part(engine_.arch())), toolkit().base.glibc};
  agent::Sandbox sandbox = installer_sandbox(log);
  sandbox.container.network = true;
  sandbox.container.mounts = {packages_mount(true), compilers_mount(true)};
  for (const auto& [name, file] : download_files()) sandbox.files["settings/" + name] = file;
  return sandbox;
}

agent::InstallResult BuildHost::install_with_compiler(agent::InstallRequest request, agent::TaskLog& log) {
  agent::Sandbox sandbox = prepare_download(request, log);
  const Layer compiler{"compiler", toolkit().layers.at("native_compiler")};
  sandbox.container.image = images_->stack({installer_layer(), compiler}, engine_.arch(), log);
  agent::InstallResult result;
  retry_downloads(download_tries, log, [&] { result = runner_->run(request, sandbox, log); });
  return result;
}

void BuildHost::retry_downloads(int tries, agent::TaskLog& log, const std::function<void()>& attempt) {
  for (int tried = 1;; ++tried) {
    try {
      return attempt();
    } catch (const agent::Failure& failure) {
      if (failure.cause() != agent::Cause::network || tried >= tries) throw;
    }
    log.progress(fmt::format("a download failed; trying again ({} of {})", tried + 1, tries));
    runner_->pause(2.0 * tried);
  }
}

}  // namespace tebuild::environment
