#include "tebuild/environment/images.hpp"

#include <fmt/core.h>

#include "tebuild/agent/failure.hpp"
#include "tebuild/agent/json.hpp"
#include "tebuild/agent/logged_process.hpp"
#include "tebuild/base/embedded.hpp"
#include "tebuild/environment/download_settings.hpp"
#include "tebuild/environment/toolkit.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::environment {
namespace {

/// The mirror that the caller names, or that the host's own apt uses for this suite.
std::string debian_mirror() {
  if (std::string named = sys::environment("TEBUILD_DEBIAN_MIRROR");
      !named.empty() || !sys::find_program("apt-get"))
    return named;
  const sys::ProcessResult known =
      sys::run({.argv = {"apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian",
                         "Codename: " + toolkit().base.suite}});
  const std::string first = known.out.substr(0, known.out.find('\n'));
  return first.starts_with("http://") ? first : "";
}

}  // namespace

using agent::Cause;
using agent::Failure;

std::string local_base_name(model::Arch arch) {
  return fmt::format("localhost/tebuild-base:{}-{}", toolkit().base.suite, arch);
}

EngineImages::EngineImages(container::Engine engine, const EngineOptions& options, const LockFile& lock,
                           sys::Deadline deadline)
    : engine_(std::move(engine)), options_(options), lock_(lock), deadline_(deadline) {}

std::unique_lock<std::timed_mutex> EngineImages::take_turn(agent::TaskLog& log) {
  return agent::wait_for(mutex_, "another row, which is pulling or building an image", log);
}

void EngineImages::pull(const std::string& name, model::Arch arch, agent::TaskLog& log) {
  log.begin("image");
  log.progress("pulling " + name);
  agent::run_logged(engine_.command({"pull", "--platform=" + container::platform_of(arch), "--", name}),
                    "pulling " + name, deadline_, log);
}

container::ImageInfo EngineImages::find_named(const std::string& name, model::Arch arch,
                                              agent::TaskLog& log) {
  auto image = engine_.inspect_image(name, arch);
  // A registry may well have the image for this arch too.
  const bool other_arch = image && image->arch != name_of(arch) && !image->digest.empty();
  if ((!image || other_arch) && options_.pull != Pull::never) {
    pull(name, arch, log);
    image = engine_.inspect_image(name, arch);
  }
  if (!image)
    throw Failure(Cause::engine, "the engine has no image " + name + ", and pulling is off",
                  "pull it, or pass --pull missing");
  if (image->arch != name_of(arch)) {
    throw Failure(Cause::input,
                  fmt::format("the image {} is for {}, and this needs one for {}", name,
                              image->arch.empty() ? "another platform" : image->arch, arch),
                  fmt::format("give `image` or --base-image one for {}", container::platform_of(arch)));
  }
  return *image;
}

container::ImageInfo EngineImages::named(const std::string& name, model::Arch arch, agent::TaskLog& log) {
  const auto turn = take_turn(log);
  return find_named(name, arch, log);
}

container::ImageInfo EngineImages::find_base(model::Arch arch, agent::TaskLog& log) {
  if (const auto locked = lock_.base_images.find(name_of(arch));
      locked != lock_.base_images.end() && !locked->second.empty()) {
    if (contains(locked->second, "@")) return find_named(locked->second, arch, log);
    if (const auto image = engine_.inspect_image(locked->second, arch)) return *image;
    throw Failure(Cause::input,
                  "the lock file names the base image " + locked->second +
                      ", which this engine does not have and no registry serves",
                  "load that image here, or run `tebuild lock` again");
  }
  if (!options_.base_image.empty()) return find_named(options_.base_image, arch, log);
  if (const auto image = engine_.inspect_image(local_base_name(arch), arch)) return *image;
  const std::string& official = toolkit().base.image;
  if (const auto image = engine_.inspect_image(official, arch); image && image->arch == name_of(arch))
    return *image;
  const std::string fix =
      fmt::format("`tebuild image bootstrap --arch {}` makes one from Debian's packages", arch);
  if (options_.pull == Pull::never)
    throw Failure(Cause::engine, fmt::format("there is no base image for {}, and pulling is off", arch), fix);
  try {
    pull(official, arch, log);
  } catch (const Failure& failure) {
    if (failure.cause() == Cause::timeout) throw;
    throw Failure(Cause::network, failure.what(), fix);
  }
  // In most stores a name has one arch at a time, and an emulated row needs two.
  engine_.call({"tag", official, local_base_name(arch)});
  return find_named(local_base_name(arch), arch, log);
}

container::ImageInfo EngineImages::base(model::Arch arch, agent::TaskLog& log) {
  const auto turn = take_turn(log);
  if (!bases_.contains(arch)) bases_.emplace(arch, find_base(arch, log));
  return bases_.at(arch);
}

void EngineImages::build(const std::string& name, const std::string& parent, const Layer& layer,
                         model::Arch arch, agent::TaskLog& log) {
  log.begin("image");
  log.progress("adding Debian's " + join(layer.packages, ", "));
  const sys::TemporaryFolder context;
  sys::write_file(context.path() / "Dockerfile", embedded_file("docker/Dockerfile"));
  Strings args = {"build",
                  "--force-rm",
                  "--network=host",
                  "--platform=" + container::platform_of(arch),
                  "--tag=" + name,
                  fmt::format("--label={}", container::own_label),
                  "--build-arg=PARENT=" + parent,
                  "--build-arg=PACKAGES=" + join(layer.wanted(), " ")};
  if (engine_.is_podman()) args.insert(args.end(), {"--pull=never", "--layers=false"});
  // By name only: the engine reads the values, and keeps these particular ones out of the image.
  for (const auto& [variable, value] : proxy_variables()) args.push_back("--build-arg=" + variable);
  args.push_back(context.path().string());
  agent::run_logged(engine_.command(args), "building the image " + name, deadline_, log);
}

std::string EngineImages::stack(const std::vector<Layer>& layers, model::Arch arch, agent::TaskLog& log) {
  const std::string base_id = base(arch, log).id;
  // BuildKit takes no bare id in FROM. In Docker's containerd store, the bases of both arches have one id.
  const std::string suffix = arch == engine_.arch() ? "" : "-" + name_of(arch);
  Strings names = {"localhost/tebuild-base:" + base_id.substr(0, 12) + suffix};
  for (const Layer& layer : layers) {
    names.push_back(fmt::format(
        "localhost/tebuild-{}:{}", layer.name,
        agent::short_digest({names.back(), layer.packages, layer.pins, embedded_file("docker/Dockerfile")})));
  }
  const auto turn = take_turn(log);
  if (contains(ready_, names.back())) return names.back();
  std::size_t present = layers.size();
  while (present > 0 && !engine_.inspect_image(names[present])) --present;
  if (present == 0) engine_.call({"tag", base_id, names[0]});
  for (; present < layers.size(); ++present)
    build(names[present + 1], names[present], layers[present], arch, log);
  return ready_.emplace_back(names.back());
}

std::string bootstrap_base(const container::Engine& engine, model::Arch arch, agent::TaskLog& log) {
  std::string name = local_base_name(arch);
  if (engine.inspect_image(name)) return name;
  if (!sys::find_program("mmdebstrap")) {
    throw agent::Failure(agent::Cause::engine, "bootstrapping a base image needs mmdebstrap",
                         "sudo apt-get install mmdebstrap debian-archive-keyring");
  }
  log.begin("bootstrap");
  const sys::TemporaryFolder folder;
  const std::string archive = (folder.path() / "base.tar").string();
  const std::string debian_arch = toolkit().facts_of(arch).at("debian");
  Strings argv = {"mmdebstrap",
                  "--variant=minbase",
                  "--skip=check/qemu",  // which needs yet another package
                  "--architectures=" + debian_arch,
                  "--dpkgopt=path-exclude=/usr/share/doc/*",
                  "--dpkgopt=path-exclude=/usr/share/locale/*",
                  "--dpkgopt=path-exclude=/usr/share/man/*",
                  toolkit().base.suite,
                  archive};
  if (const std::string mirror = debian_mirror(); !mirror.empty()) argv.push_back(mirror);
  agent::run_logged(argv, "bootstrapping Debian", {}, log);
  agent::run_logged(
      engine.command(
          {"import",
           engine.is_podman() ? "--arch=" + debian_arch : "--platform=" + container::platform_of(arch),
           fmt::format("--change=LABEL {}=", container::own_label),
           "--change=ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", archive, name}),
      "importing the base image", {}, log);
  return name;
}

}  // namespace tebuild::environment
