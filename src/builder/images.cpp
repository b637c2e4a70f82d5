#include "tebuild/builder/images.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "tebuild/base/embedded.hpp"
#include "tebuild/builder/host_settings.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/process.hpp"

namespace tebuild::builder {
namespace {

std::string debian_suite() { return toolkit().at("base").at("suite"); }

std::string local_base_name(const std::string& arch) {
  return fmt::format("localhost/tebuild-base:{}-{}", debian_suite(), arch);
}

/// The mirror that the caller names, or that the host's own apt uses for this suite.
std::string debian_mirror() {
  if (std::string named = sys::environment("TEBUILD_DEBIAN_MIRROR");
      !named.empty() || !sys::find_program("apt-get"))
    return named;
  const sys::ProcessResult known = sys::run({.argv = {"apt-get", "indextargets", "--format", "$(REPO_URI)",
                                                      "Origin: Debian", "Codename: " + debian_suite()}});
  const std::string first = known.out.substr(0, known.out.find('\n'));
  return first.starts_with("http://") ? first : "";
}

}  // namespace

Images::Images(const container::Engine& engine, const EngineOptions& options, const Lock& lock, LoggedRun run)
    : engine_(engine), options_(options), lock_(lock), run_(std::move(run)) {}

container::ImageInfo Images::named(const std::string& name, const std::string& arch, Journal& journal) {
  const std::lock_guard guard(mutex_);
  auto image = engine_.inspect_image(name);
  // One name holds one arch at a time, so a registry may well have the other.
  const bool other_arch = image && image->arch != arch && !image->digest.empty();
  if ((!image || other_arch) && options_.pull != "never") {
    journal.begin("image");
    run_(engine_.command({"pull", "--platform=" + container::platform_of(arch), "--", name}),
         "pulling " + name, journal);
    image = engine_.inspect_image(name);
  }
  if (!image)
    throw Failure(Cause::engine, "the engine has no image " + name + ", and pulling is off",
                  "pull it, or pass --pull missing");
  if (image->arch != arch) {
    throw Failure(Cause::input,
                  fmt::format("the image {} is for {}, and this needs one for {}", name, image->arch, arch),
                  fmt::format("name an image for {}", container::platform_of(arch)));
  }
  return *image;
}

container::ImageInfo Images::find_base(const std::string& arch, Journal& journal) {
  const std::string locked = lock_.base_images.contains(arch) ? lock_.base_images.at(arch) : "";
  if (contains(locked, "@")) return named(locked, arch, journal);
  if (!locked.empty()) {
    if (const auto image = engine_.inspect_image(locked)) return *image;
    throw Failure(Cause::input,
                  "the lock file names the base image " + locked +
                      ", which this engine does not have and no registry serves",
                  "load that image here, or run `tebuild lock` again");
  }
  if (!options_.base_image.empty()) return named(options_.base_image, arch, journal);
  if (const auto image = engine_.inspect_image(local_base_name(arch))) return *image;
  const std::string official = toolkit().at("base").at("image");
  if (const auto image = engine_.inspect_image(official); image && image->arch == arch) return *image;
  const std::string remedy =
      fmt::format("`tebuild image bootstrap --arch {}` makes one from Debian's packages", arch);
  if (options_.pull == "never")
    throw Failure(Cause::engine, "there is no base image for " + arch + ", and pulling is off", remedy);
  journal.begin("image");
  try {
    run_(engine_.command({"pull", "--platform=" + container::platform_of(arch), official}),
         "pulling " + official, journal);
  } catch (const Failure& failure) {
    if (failure.cause() == Cause::timeout) throw;
    throw Failure(Cause::network, failure.what(), remedy);
  }
  // One name can hold only one arch, and an emulated row needs two.
  engine_.call({"tag", official, local_base_name(arch)});
  return named(local_base_name(arch), arch, journal);
}

container::ImageInfo Images::base(const std::string& arch, Journal& journal) {
  const std::lock_guard guard(mutex_);
  if (!bases_.contains(arch)) bases_.emplace(arch, find_base(arch, journal));
  return bases_.at(arch);
}

void Images::build(const std::string& name, const std::string& parent, const Layer& layer,
                   const std::string& arch, Journal& journal) {
  journal.begin("image");
  journal.progress("adding Debian's " + join(layer.packages, ", "));
  const sys::TemporaryFolder context;
  sys::write_file(context.path() / "Dockerfile", embedded_file("docker/Dockerfile"));
  Strings args = {"build",
                  "--force-rm",
                  "--network=host",
                  "--platform=" + container::platform_of(arch),
                  "--tag=" + name,
                  fmt::format("--label={}", container::own_label),
                  "--build-arg=PARENT=" + parent,
                  "--build-arg=PACKAGES=" + join(layer.pins.empty() ? layer.packages : layer.pins, " ")};
  if (engine_.is_podman()) args.insert(args.end(), {"--pull=never", "--layers=false"});
  // By name only: the engine reads the values, and keeps these particular ones out of the image.
  for (const auto& [variable, value] : proxy_variables()) args.push_back("--build-arg=" + variable);
  args.push_back(context.path().string());
  run_(engine_.command(args), "building the image " + name, journal);
}

std::string Images::stack(const std::vector<Layer>& layers, const std::string& arch, Journal& journal) {
  const std::lock_guard guard(mutex_);
  const std::string base_id = base(arch, journal).id;
  // BuildKit takes no bare id in FROM.
  Strings names = {"localhost/tebuild-base:" + base_id.substr(0, 12)};
  for (const Layer& layer : layers) {
    names.push_back(fmt::format(
        "localhost/tebuild-{}:{}", layer.role,
        short_digest({names.back(), layer.packages, layer.pins, embedded_file("docker/Dockerfile")})));
  }
  if (contains(ready_, names.back())) return names.back();
  std::size_t present = layers.size();
  while (present > 0 && !engine_.inspect_image(names[present])) --present;
  if (present == 0) engine_.call({"tag", base_id, names[0]});
  for (; present < layers.size(); ++present)
    build(names[present + 1], names[present], layers[present], arch, journal);
  return ready_.emplace_back(names.back());
}

std::string Images::bootstrap(const std::string& arch, Journal& journal) {
  std::string name = local_base_name(arch);
  if (engine_.inspect_image(name)) return name;
  if (!sys::find_program("mmdebstrap")) {
    throw Failure(Cause::engine, "bootstrapping a base image needs mmdebstrap",
                  "sudo apt-get install mmdebstrap debian-archive-keyring");
  }
  journal.begin("bootstrap");
  const sys::TemporaryFolder folder;
  const std::string archive = (folder.path() / "base.tar").string();
  const std::string debian_arch = arch_names(arch).at("debian");
  Strings argv = {"mmdebstrap",
                  "--variant=minbase",
                  "--skip=check/qemu",  // which needs yet another package
                  "--architectures=" + debian_arch,
                  "--dpkgopt=path-exclude=/usr/share/doc/*",
                  "--dpkgopt=path-exclude=/usr/share/locale/*",
                  "--dpkgopt=path-exclude=/usr/share/man/*",
                  debian_suite(),
                  archive};
  if (const std::string mirror = debian_mirror(); !mirror.empty()) argv.push_back(mirror);
  run_(argv, "bootstrapping Debian", journal);
  run_(engine_.command(
           {"import",
            engine_.is_podman() ? "--arch=" + debian_arch : "--platform=" + container::platform_of(arch),
            fmt::format("--change=LABEL {}=", container::own_label),
            "--change=ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", archive, name}),
       "importing the base image", journal);
  return name;
}

Strings Images::debian_packages(const std::string& image, const std::string& arch) const {
  std::string name;
  Strings args = engine_.naming_arguments(name);
  args.insert(args.begin(), {"run", "--rm", "--network=none", "--pull=never",
                             "--platform=" + container::platform_of(arch)});
  args.insert(args.end(),
              {"--entrypoint=dpkg-query", image, "--show", "--showformat=${Package}=${Version}\\n"});
  return split(trim(engine_.call(args)), '\n');
}

}  // namespace tebuild::builder
