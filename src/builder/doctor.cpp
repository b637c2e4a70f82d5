#include "tebuild/builder/doctor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "tebuild/base/table.hpp"
#include "tebuild/builder/host_settings.hpp"
#include "tebuild/builder/workshop.hpp"
#include "tebuild/sys/process.hpp"

namespace tebuild::builder {
namespace {

using Verdict = HostCheck::Result;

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
  explicit Doctor(const EngineOptions& options) : options_(options) {}

  std::vector<HostCheck> examine(const std::string& arch) {
    if (attempt(
            "tar", [] { return find_tar(); }, "sudo apt-get install tar") &&
        attempt(
            "cache", [&] { return open_cache(); }, "pass a folder that you can write: --cache DIR") &&
        find_engine(arch)) {
      Journal journal = workshop_->setup_journal();
      journal.begin("image");
      if (attempt("base image",
                  [&] { return site_->images().base(site_->engine().arch(), journal).id.substr(0, 12); }) &&
          attempt("containers", [&] {
            return fmt::format("they start, with {} core(s)", site_->machine(journal).cores);
          })) {
        judge(site_->machine(journal));
        reach_sources(journal);
      }
    }
    for (const char* name : check_order) {
      if (std::none_of(checks_.begin(), checks_.end(),
                       [&](const HostCheck& check) { return check.name == name; }))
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

  static std::string find_tar() {
    const std::string version = sys::find_program("tar") ? sys::run({.argv = {"tar", "--version"}}).out : "";
    if (!contains(version, "GNU")) throw Error(ExitCode::environment, "GNU tar is not installed");
    return version.substr(0, version.find('\n'));
  }

  std::string open_cache() {
    workshop_.emplace(options_, Lock{});
    return fmt::format("{}, with {} free", workshop_->cache().string(),
                       human_size(std::filesystem::space(workshop_->cache()).available));
  }

  bool find_engine(const std::string& arch) {
    return attempt("engine", [&] {
      site_ = &workshop_->site_for(arch);
      return fmt::format("{} on {}", site_->engine().description(), site_->engine().arch());
    });
  }

  void judge(const Machine& machine) {
    checks_.push_back({"memory", Verdict::ok,
                       fmt::format("{}, for {} compiler(s) at once", human_size(machine.memory),
                                   choose_budget(machine, {}, 1, 1).jobs)});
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

  void reach_sources(Journal& journal) {
    const std::string foreign = site_->engine().arch() == "x86_64" ? "aarch64" : "x86_64";
    const model::Variables names = arch_names(foreign);
    Strings packages = expand_all(toolkit().at("emulator"), names);
    for (const std::string& name : expand_all(toolkit().at("layers").at("cross_compiler"), names))
      packages.push_back(name);
    const auto reach = [&](const char* task) {
      journal.begin(fmt::format("trying {}", task));
      Job job = site_->download_job(fmt::format("reach.{}", task), journal);
      job.request.update({{"debian_packages", packages}, {"foreign_platform", names.at("conda")}});
      site_->run(job, journal);
      journal.end();
      return std::string("answers");
    };
    const std::string network = "export https_proxy=URL for a proxy, and SSL_CERT_FILE=BUNDLE for its CA; ";
    const bool debian = attempt(
        "Debian", [&] { return reach("debian"); },
        "export http_proxy=URL for a proxy; for a mirror, pass a --base-image that uses it");
    if (!attempt(
            "Python index", [&] { return reach("python_index"); },
            network + "for a mirror, pip config set global.index-url URL"))
      return;
    if (!attempt(
            "conda-forge", [&] { return reach("conda_forge"); },
            network + "for a mirror, export CONDA_CHANNEL_ALIAS=URL") ||
        !debian)
      return;
    const auto cross = [&] {
      reach("cross_packages");
      return "the compiler, qemu and Python for " + foreign + " can be installed";
    };
    if (!attempt(
            "cross-building", cross,
            fmt::format("add them to the mirror, or use an engine of that arch: --remote {}=URL", foreign)))
      checks_.back().result = Verdict::limited;
  }

  void look_for_options() {
    namespace fs = std::filesystem;
    const bool emulates = fs::exists("/proc/sys/fs/binfmt_misc/qemu-aarch64") ||
                          fs::exists("/proc/sys/fs/binfmt_misc/qemu-x86_64");
    checks_.push_back(emulates ? HostCheck{"emulation", Verdict::ok, "qemu is registered on this machine"}
                               : HostCheck{"emulation", Verdict::limited,
                                           "qemu is not registered, which only `--method emulated` needs",
                                           "sudo apt-get install qemu-user-static binfmt-support"});
    checks_.push_back(
        fs::exists("/dev/nvidiactl")
            ? HostCheck{"GPU", Verdict::ok, "this machine has one"}
            : HostCheck{"GPU", Verdict::limited, "none here, which only `test.gpu_command` needs"});
  }

  const EngineOptions& options_;
  std::optional<Workshop> workshop_;
  Site* site_ = nullptr;
  std::vector<HostCheck> checks_;
};

}  // namespace

std::vector<HostCheck> examine_host(const EngineOptions& options, const std::string& arch) {
  return Doctor(options).examine(arch);
}

std::string describe(const std::vector<HostCheck>& checks, bool as_json) {
  static constexpr auto words = std::to_array<const char*>({"ok", "limited", "lacking", "skipped"});
  Json entries = Json::array();
  Table table{{"check", "result", "detail"}};
  for (const HostCheck& check : checks) {
    const char* result = words.at(static_cast<std::size_t>(check.result));
    entries.push_back(
        {{"name", check.name}, {"result", result}, {"detail", check.detail}, {"fix", check.fix}});
    table.rows.push_back({check.name, result, check.detail});
    if (!check.fix.empty()) table.rows.push_back({"", "", "fix: " + check.fix});
  }
  return as_json ? json_text({{"checks", entries}}) : as_text(table);
}

}  // namespace tebuild::builder
