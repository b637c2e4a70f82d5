#include "tebuild/environment/options.hpp"

#include <algorithm>
#include <map>

#include "tebuild/base/error.hpp"
#include "tebuild/base/secrets.hpp"

namespace tebuild::environment {

Strings remotes_for(const EngineOptions& options, std::optional<model::Arch> arch) {
  std::map<model::Arch, Strings> urls;
  Strings last;
  for (const std::string& entry : options.remotes) {
    const std::size_t equals = std::min(entry.find('='), entry.size());
    const auto named = model::parse_arch(entry.substr(0, equals));
    if (!named || entry.size() <= equals + 1) {
      throw Error(ExitCode::usage, "--remote " + printable(redact(entry)) + " is not ARCH=URL",
                  "write, say, --remote aarch64=ssh://user@host");
    }
    const std::string url = entry.substr(equals + 1);
    std::erase(urls[*named], url);
    urls[*named].push_back(url);
    last = urls[*named];
  }
  if (arch) return urls[*arch];
  // A companion has no arch, and must not need a local engine that no row does.
  return urls.size() == enum_names(model::Arch{}).size() ? last : Strings();
}

std::string remote_for(const EngineOptions& options, std::optional<model::Arch> arch) {
  const Strings urls = remotes_for(options, arch);
  return urls.empty() ? "" : urls.back();
}

}  // namespace tebuild::environment
