#include "tebuild/environment/doctor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "tebuild/base/secrets.hpp"
#include "tebuild/base/table.hpp"
#include "tebuild/environment/host_pool.hpp"
#include "tebuild/environment/parallelism.hpp"
#include "tebuild/environment/toolkit.hpp"
#include "tebuild/sys/libarchive.hpp"

namespace tebuild::environment {
namespace {

constexpr std::uint64_t disk_for_a_row = 12'000'000'000;
constexpr std::uint64_t disk_for_a_core = 5'000'000'000;
constexpr std::uint64_t memory_for_a_compiler = 4'500'000'000;
constexpr auto check_order =
    std::to_array<const char*>({"tar", "cache", "engine", "base image", "containers", "memory", "disk",
                                "Debian", "Python index", "conda-forge", "cross-building"});

std::string engine_fix(const EngineOptions& options, const Error& error) {
  const std::string message = lowercase(error.what());
  if (contains(message, "permission denied")) return "sudo usermod -aG docker \"$USER\", then log in again";
  if (contains(message, "docker does not answer")) return "sudo systemctl start docker, or check DOCKER_HOST";
  if (contains(message, "does not answer"))
    return "podman info, which says why; rootless Podman needs: sudo apt-get install uidmap fuse-overlayfs";
  return options.engine == "docker" ? "sudo apt-get install docker.io" : "sudo apt-get install podman";
}

class Doctor {
 public:
  Doctor(const EngineOptions& options, agent::TaskLog& log) : options_(options), log_(log) {}

  std::vector<HostCheck> examine(std::optional<model::Arch> arch) {
    if (attempt(
            "tar", [] { return find_tar(); }, "sudo apt-get install libarchive13") &&
        attempt(
            "cache", [&] { return open_cache(); }, "pass a folder that you can write: --cache DIR") &&
        find_engine(arch)) {
      log_.begin("image");
      if (attempt("base image",
                  [&] { return host_->images().base(host_->engine().arch(), log_).id.substr(0, 12); }) &&
          attempt("containers",
                  [&] { return fmt::format("they start, with {} core(s)", host_->machine(log_).cores); })) {
        judge(host_->machine(log_));
        reach_sources();
        has_gpu_ = host_->has_gpu(log_);
      }
    }
    for (const char* name : check_order) {
      if (std::ranges::none_of(checks_, [&](const HostCheck& check) { return check.name == name; }))
        checks_.push_back({name, Verdict::skipped});
    }
    look_for_options();
    return checks_;
  }

 private:
  bool attempt(const std::string& name, const std::function<std::string()>& trial,
               const std::string& fix = "") {
    try {
      checks_.push_back({name, Verdict::ok, trial()});
      return true;
    } catch (const Error& error) {
      if (error.code() == ExitCode::interrupted || error.code() == ExitCode::usage) throw;
      checks_.push_back({name, Verdict::lacking, redact(error.what()),
                         name == "engine" ? engine_fix(options_, error)
                         : fix.empty()    ? error.remedy()
                                          : fix});
    } catch (const std::system_error& error) {
      checks_.push_back({name, Verdict::lacking, error.what(), fix});
    }
    return false;
  }

  static std::string find_tar() { return sys::libarchive().version_string(); }

  std::string open_cache() {
    hosts_.emplace(options_, LockFile{});
    return fmt::format("{}, with {} free", hosts_->cache().path().string(),
                       human_size(fs::space(hosts_->cache().path()).available));
  }

  bool find_engine(std::optional<model::Arch> arch) {
    return attempt("engine", [&] {
      host_ = &hosts_->host_for(arch);
      return fmt::format("{} on {}", host_->engine().description(), host_->engine().arch());
    });
  }

  void judge(const agent::Machine& machine) {
    checks_.push_back({"memory", Verdict::ok,
                       fmt::format("{}, for {} compiler(s) at once", human_size(machine.memory),
                                   choose_parallelism(machine, {}, 1, 1).jobs)});
    if (machine.memory < memory_for_a_compiler) {
      checks_.back() = {"memory", Verdict::limited,
                        human_size(machine.memory) + "; one large CUDA file can take 4 GB",
                        "give the engine more, as with `podman machine set --memory 8192`, or use another "
                        "with --remote ARCH=URL"};
    }
    checks_.push_back({"disk", Verdict::ok, human_size(machine.disk) + " free on the engine"});
    if (machine.disk < disk_for_a_row) {
      checks_.back() = {"disk", machine.disk < disk_for_a_core ? Verdict::lacking : Verdict::limited,
                        fmt::format("{} free on the engine; a first row with torch takes up to {}",
                                    human_size(machine.disk), human_size(disk_for_a_row)),
                        "tebuild image prune; tebuild cache prune"};
    }
  }

  bool reach(const std::string& name, const agent::ReachRequest& request, const std::string& fix,
             const std::string& success = "answers") {
    const auto trial = [&] {
      log_.begin("trying " + name);
      host_->download(request, log_, {}, 1);
      log_.end();
      return success;
    };
    return attempt(name, trial, fix);
  }

  void reach_sources() {
    const std::string network = "export https_proxy=URL for a proxy, and SSL_CERT_FILE=BUNDLE for its CA; ";
    const bool has_debian =
        reach("Debian", {.debian = true},
              "export http_proxy=URL for a proxy; for a mirror, pass a --base-image that uses it");
    if (reach("Python index", {.python_package = "packaging"},
              network + "for a mirror, pip config set global.index-url URL") &&
        reach("conda-forge", {.conda_platform = "noarch"},
              network + "for a mirror, export CONDA_CHANNEL_ALIAS=URL") &&
        has_debian)
      reach_cross_packages();
  }

  void reach_cross_packages() {
    const auto foreign =
        host_->engine().arch() == model::Arch::x86_64 ? model::Arch::aarch64 : model::Arch::x86_64;
    const model::Variables& names = toolkit().facts_of(foreign);
    agent::ReachRequest request;
    request.conda_platform = names.at("conda");
    request.debian = true;
    request.debian_packages = model::expand_all(toolkit().emulator, names);
    for (const std::string& name : model::expand_all(toolkit().layers.at("cross_compiler"), names))
      request.debian_packages.push_back(name);
    if (!reach("cross-building", request,
               fmt::format("add them to the mirror, or use an engine of that arch: --remote {}=URL", foreign),
               fmt::format("the compiler, qemu and Python for {} can be installed", foreign)))
      checks_.back().result = Verdict::limited;
  }

  void look_for_options() {
    const bool emulates = fs::exists("/proc/sys/fs/binfmt_misc/qemu-aarch64") ||
                          fs::exists("/proc/sys/fs/binfmt_misc/qemu-x86_64");
    checks_.push_back(emulates ? HostCheck{"emulation", Verdict::ok, "qemu is registered on this machine"}
                               : HostCheck{"emulation", Verdict::limited,
                                           "qemu is not registered, which only `--method emulated` needs",
                                           "sudo apt-get install qemu-user-static binfmt-support"});
    checks_.push_back(has_gpu_ ? HostCheck{"GPU", Verdict::ok, "containers can use one"}
                               : HostCheck{"GPU", Verdict::limited,
                                           "containers get none, which only `test.gpu_command` needs"});
  }

  const EngineOptions& options_;
  agent::TaskLog& log_;
  std::optional<HostPool> hosts_;
  BuildHost* host_ = nullptr;
  bool has_gpu_ = false;
  std::vector<HostCheck> checks_;
};

}  // namespace

std::vector<HostCheck> examine_host(const EngineOptions& options, std::optional<model::Arch> arch,
                                    agent::TaskLog& log) {
  return Doctor(options, log).examine(arch);
}

std::string describe(const std::vector<HostCheck>& checks, bool as_json) {
  agent::Json entries = agent::Json::array();
  Table table{{"check", "result", "detail"}};
  for (const HostCheck& check : checks) {
    const std::string result = name_of(check.result);
    entries.push_back(
        {{"name", check.name}, {"result", result}, {"detail", check.detail}, {"fix", check.fix}});
    table.rows.push_back({check.name, result, check.detail});
    if (!check.fix.empty()) table.rows.push_back({"", "", "fix: " + check.fix});
  }
  return as_json ? agent::json_text({{"checks", entries}}) : as_text(table);
}

}  // namespace tebuild::environment
