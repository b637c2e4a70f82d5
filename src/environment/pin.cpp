#include "tebuild/environment/builder_image.hpp"

namespace tebuild::environment {
namespace {

/// name=version
Strings debian_packages(const container::Engine& engine, const std::string& image, model::Arch arch) {
  Strings args = run_arguments(engine, {.image = image, .arch = arch}, container::new_container_name());
  args.insert(args.end(),
              {"--rm", "--entrypoint=dpkg-query", image, "--show", "--showformat=${Package}=${Version}\\n"});
  return split(trim(engine.call(args)), '\n');
}

}  // namespace

void pin(const ImageInputs& inputs, const Packages& packages, const BuilderImage& image, BuildHost& host,
         LockFile& lock, agent::TaskLog& log) {
  for (const Part& part : packages.parts) lock.packages[part.key] = image.parts.at(part.name()).packages;
  if (!inputs.own_image().empty()) return;
  const model::Arch arch = inputs.container_arch();
  const container::ImageInfo base = foundation(inputs, host, log);
  lock.base_images[name_of(arch)] = base.digest.empty() ? base.id : base.digest;
  Strings below = debian_packages(host.engine(), base.id, arch);
  std::vector<Layer> layers;
  for (const Layer& layer : packages.layers) {
    layers.push_back(layer);
    const Strings all = debian_packages(host.engine(), host.images().stack(layers, arch, log), arch);
    Strings& added = lock.packages[layer.key] = all;
    std::erase_if(added, [&](const std::string& package) { return contains(below, package); });
    below = all;
  }
}

}  // namespace tebuild::environment
