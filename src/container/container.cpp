#include "tebuild/container/container.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tebuild::container {
namespace {

std::string mount_argument(const Mount& mount) {
  if (mount.type == Mount::Type::volume)
    return fmt::format("--volume={}:{}{}", mount.source, mount.target, mount.writable ? "" : ":ro");
  // There is no `:z`, since tebuild relabels no folder: its containers run without SELinux's labels.
  return fmt::format("--mount=type=bind,\"source={}\",target={}{}", replace_all(mount.source, "\"", "\"\""),
                     mount.target, mount.writable ? "" : ",readonly");
}

bool chooses_network(const std::string& argument) {
  const std::string option = argument.substr(0, argument.find('='));
  return option == "--network" || option == "--net";
}

}  // namespace

bool has_network(const Container& container) {
  const Strings& words = container.user_arguments;
  const auto chosen = std::ranges::find_if(words, chooses_network);
  if (chosen == words.end()) return container.network;
  return !chosen->ends_with("=none") && (chosen + 1 == words.end() || chosen[1] != "none");
}

void disconnect(Container& container) {
  container.network = false;
  Strings others;
  bool is_value = false;
  for (const std::string& word : container.user_arguments) {
    if (!is_value && !chooses_network(word)) others.push_back(word);
    is_value = chooses_network(word) && !contains(word, "=");
  }
  container.user_arguments = others;
}

Strings run_arguments(const Engine& engine, const Container& container, const std::string& name) {
  Strings args = {"run",
                  "--pull=never",
                  "--platform=" + platform_of(container.arch),
                  "--user=0:0",
                  "--security-opt=label=disable",
                  "--log-driver=none",
                  "--sig-proxy=false",
                  "--name=" + name,
                  fmt::format("--label={}", own_label),
                  "--stop-timeout=0"};
  // Podman would pass the host's proxies, passwords and all, to a project's build.
  if (engine.is_podman()) args.emplace_back("--http-proxy=false");
  // An engine takes one network, so the user's replaces ours.
  if (std::ranges::none_of(container.user_arguments, chooses_network))
    args.emplace_back(container.network ? "--network=host" : "--network=none");
  if (container.gpus) args.emplace_back(engine.is_podman() ? "--device=nvidia.com/gpu=all" : "--gpus=all");
  if (container.sees_host_cgroups) args.emplace_back("--cgroupns=host");
  if (!container.memory.empty())
    args.insert(args.end(), {"--memory=" + container.memory, "--memory-swap=" + container.memory});
  for (const Mount& mount : container.mounts) args.push_back(mount_argument(mount));
  args.insert(args.end(), container.user_arguments.begin(), container.user_arguments.end());
  return args;
}

}  // namespace tebuild::container
