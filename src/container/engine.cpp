#include "tebuild/container/engine.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <atomic>
#include <fstream>
#include <nlohmann/json.hpp>

#include "tebuild/base/error.hpp"
#include "tebuild/base/log.hpp"
#include "tebuild/base/secrets.hpp"
#include "tebuild/sys/clock.hpp"
#include "tebuild/sys/http.hpp"
#include "tebuild/sys/owner.hpp"
#include "tebuild/sys/process.hpp"
#include "tebuild/sys/signals.hpp"
#include "tebuild/sys/url.hpp"

namespace tebuild::container {
namespace {

constexpr double seconds_to_answer = 60;
constexpr std::string_view name_prefix = "tebuild-";

model::Arch arch_of_engine(const std::string& go_arch) {
  if (const auto arch = model::parse_arch(go_arch)) return *arch;
  throw Error(ExitCode::environment, "tebuild cannot build on an engine for " + printable(go_arch),
              "pass --remote ARCH=URL with an engine for x86_64 or aarch64");
}

std::optional<ImageInfo> parse_image_info(const std::optional<std::string>& answer) {
  const auto json = nlohmann::json::parse(answer.value_or(""), nullptr, false);
  if (!json.is_array() || json.empty()) return std::nullopt;
  const auto& image = json[0];
  ImageInfo info{.id = replace_all(image.value("Id", ""), "sha256:", ""),
                 .arch = image.value("Architecture", ""),
                 .size = image.value("Size", std::uint64_t{0})};
  if (const auto arch = model::parse_arch(info.arch)) info.arch = name_of(*arch);
  for (const auto& digest : image.value("RepoDigests", nlohmann::json())) {
    if (!digest.get<std::string>().starts_with("localhost/")) info.digest = digest;
  }
  return info;
}

/// Podman 4 asks for higher limits than a sandbox or a container may have, and then cannot start.
Strings ulimit_options() {
  rlimit files{};
  rlimit processes{};
  getrlimit(RLIMIT_NOFILE, &files);
  getrlimit(RLIMIT_NPROC, &processes);
  rlim_t most_processes = 32768;
  std::ifstream("/proc/sys/kernel/pid_max") >> most_processes;
  return {fmt::format("--ulimit=nofile={0}:{0}", std::min<rlim_t>(files.rlim_max, 1048576)),
          fmt::format("--ulimit=nproc={0}:{0}", std::min(processes.rlim_max, most_processes))};
}

std::string manifest_url(const std::string& image) {
  const std::size_t slash = image.find('/');
  const std::size_t colon = image.rfind(':');
  const std::string host = image.substr(0, slash);
  const bool is_host = host == "localhost" || host.find_first_of(".:") != std::string::npos;
  if (slash == std::string::npos || colon == std::string::npos || colon < slash || !is_host) {
    throw Error(printable(image) + " does not name its registry and tag", "write `image` as HOST/NAME:TAG");
  }
  // As for Docker, a registry on this machine is expected to have no TLS.
  const std::string name = host.substr(0, host.find(':'));
  return fmt::format("{}://{}/v2/{}/manifests/{}",
                     name == "localhost" || name == "127.0.0.1" ? "http" : "https", host,
                     sys::percent_encode_path(image.substr(slash + 1, colon - slash - 1)),
                     sys::percent_encode(image.substr(colon + 1)));
}

/// The value of one key in a challenge such as `Bearer realm="…",scope="…"`, or "".
std::string challenge_value(const std::string& challenge, const std::string& key) {
  const std::size_t at = challenge.find(key + "=\"");
  if (at == std::string::npos) return {};
  const std::size_t start = at + key.size() + 2;
  return challenge.substr(start, challenge.find('"', start) - start);
}

/// Public registries, too, ask for a token, which they give to anyone.
std::string anonymous_token(const std::string& challenge) {
  std::string url = challenge_value(challenge, "realm");
  if (!url.starts_with("http")) return {};
  for (const char* key : {"service", "scope"}) {
    if (const std::string value = challenge_value(challenge, key); !value.empty())
      url += fmt::format("{}{}={}", contains(url, "?") ? "&" : "?", key, sys::percent_encode(value));
  }
  const auto answer =
      nlohmann::json::parse(sys::send({.url = url, .follow_redirects = true}).body, nullptr, false);
  for (const char* key : {"token", "access_token"}) {
    if (answer.contains(key) && answer[key].is_string()) return printable(answer[key].get<std::string>());
  }
  return {};
}

}  // namespace

std::string platform_of(model::Arch arch) {
  return arch == model::Arch::aarch64 ? "linux/arm64" : "linux/amd64";
}

std::string new_container_name() {
  static std::atomic<int> serial = 0;
  return fmt::format("{}{}-{}", name_prefix, sys::owner_token(), serial++);
}

Engine Engine::find(const std::string& program, const std::string& url) {
  if (!program.empty() && program != "docker" && program != "podman") {
    throw Error(ExitCode::usage, "there is no engine called " + printable(program), "use docker or podman");
  }
  if (has_password(url)) {
    throw Error(
        ExitCode::usage,
        "the engine's address " + printable(url) + " has a password, which every command line would show",
        "log in with an ssh key");
  }
  Strings reasons;
  for (const std::string& name : program.empty() ? Strings{"docker", "podman"} : Strings{program}) {
    if (!sys::find_program(name)) {
      reasons.push_back(name + " is not installed");
      continue;
    }
    Engine engine(name, model::Arch::x86_64);
    engine.url_ = url;
    if (!url.empty()) engine.prefix_.push_back((name == "docker" ? "--host=" : "--url=") + url);
    const sys::Deadline deadline(seconds_to_answer);
    const auto should_stop = [&] { return sys::interrupted() || deadline.has_passed(); };
    const sys::ProcessResult answer =
        sys::run({.argv = engine.command({"version", "--format", "{{json .}}"}), .should_stop = should_stop});
    sys::throw_if_interrupted();
    const auto json = nlohmann::json::parse(answer.out, nullptr, false);
    if (!answer.ok() || !json.is_object()) {
      reasons.push_back(fmt::format("{} does not answer ({})", name,
                                    answer.stopped ? "within a minute" : printable(trim(answer.err))));
      continue;
    }
    // The answer tells which engine it is. The name does not, since `docker` may be Podman's shim.
    const auto& side =
        json.value("Server", nlohmann::json()).is_object() ? json["Server"] : json.at("Client");
    engine.podman_ = side.contains("OsArch");
    engine.arch_ = arch_of_engine(engine.podman_ ? split(side.value("OsArch", "/"), '/').back()
                                                 : side.value("Arch", ""));
    engine.description_ = (engine.podman_ ? "podman " : "docker ") + side.value("Version", "");
    if (engine.podman_ && url.empty() && !json.contains("Server")) {
      engine.limits_ = ulimit_options();
      // crun refuses a host that has both versions of cgroups.
      if (fs::exists("/sys/fs/cgroup/unified") && sys::find_program("runc"))
        engine.prefix_.emplace_back("--runtime=runc");
    }
    return engine;
  }
  throw Error(ExitCode::environment, "no container engine: " + join(reasons, "; "),
              "start Docker, or install Podman (`sudo apt-get install podman`); `tebuild doctor` says more");
}

Strings Engine::command(const Strings& args) const {
  Strings argv = prefix_;
  argv.insert(argv.end(), args.begin(), args.end());
  if (args.front() == "run" || args.front() == "build") {
    argv.insert(argv.begin() + static_cast<long>(prefix_.size()) + 1, limits_.begin(), limits_.end());
  }
  return argv;
}

std::string Engine::call(const Strings& args) const {
  const sys::ProcessResult result = sys::run({.argv = command(args)});
  if (!result.ok()) {
    throw Error(ExitCode::environment,
                fmt::format("`{} {}` failed: {}", prefix_.front(), args.front(), trim(result.err)),
                "check the engine with `tebuild doctor`");
  }
  return result.out;
}

std::optional<std::string> Engine::try_call(const Strings& args) const noexcept {
  try {
    const sys::Deadline deadline(seconds_to_answer);
    sys::ProcessResult result =
        sys::run({.argv = command(args), .should_stop = [&] { return deadline.has_passed(); }});
    if (result.ok()) return std::move(result.out);
    log::debug("{}", trim(result.err));
  } catch (const std::exception&) {  // to the caller, this is a failed call like any other
  }
  return std::nullopt;
}

bool Engine::answers() const { return try_call({"version"}).has_value(); }

std::optional<ImageInfo> Engine::inspect_image(const std::string& name) const {
  const Strings inspect = {"image", "inspect", "--", name};
  std::optional<std::string> answer = try_call(inspect);
  // While other runs change its storage, Podman can fail to describe an image that it has.
  for (int tries = 1; !answer && podman_ && tries < 3 && try_call({"image", "exists", "--", name}); ++tries)
    answer = try_call(inspect);
  return parse_image_info(answer);
}

std::optional<ImageInfo> Engine::inspect_image(const std::string& name, model::Arch arch) const {
  std::optional<ImageInfo> image = inspect_image(name);
  if (!image || podman_ || image->arch == name_of(arch)) return image;
  // Docker's containerd store answers for its own platform unless it is asked for another. The id stays
  // that of the whole index, which is the one that `run` and `tag` take.
  const auto variant =
      parse_image_info(try_call({"image", "inspect", "--platform=" + platform_of(arch), "--", name}));
  if (variant) image->arch = variant->arch;
  return image;
}

void Engine::remove_container(const std::string& name) const noexcept {
  try_call({"rm", "--force", "--volumes", name});
}

int Engine::remove_orphans() const {
  int removed = 0;
  const Strings list = {"ps", "--all", fmt::format("--filter=label={}", own_label), "--format={{.Names}}"};
  for (const std::string& name : split(trim(call(list)), '\n')) {
    if (name.starts_with(name_prefix) && sys::owner_is_gone(name.substr(name_prefix.size()))) {
      remove_container(name);
      ++removed;
    }
  }
  return removed;
}

bool registry_has(const std::string& image) {
  sys::HttpRequest request{.method = "HEAD",
                           .url = manifest_url(image),
                           .headers = {"Accept: application/vnd.oci.image.index.v1+json",
                                       "Accept: application/vnd.oci.image.manifest.v1+json",
                                       "Accept: application/vnd.docker.distribution.manifest.list.v2+json",
                                       "Accept: application/vnd.docker.distribution.manifest.v2+json"},
                           .follow_redirects = true};
  sys::HttpResponse response = sys::send(request);
  if (response.status == 401) {
    request.headers.push_back("Authorization: Bearer " +
                              anonymous_token(response.header("www-authenticate")));
    response = sys::send(request);
  }
  if (response.ok() || response.status == 404) return response.ok();
  throw Error(
      ExitCode::environment,
      printable(fmt::format("cannot tell whether the registry has {}: {}", image, response.problem())),
      "list the images with --images");
}

}  // namespace tebuild::container
