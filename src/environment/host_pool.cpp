#include "tebuild/environment/host_pool.hpp"

#include <algorithm>

#include "tebuild/agent/runner.hpp"
#include "tebuild/base/log.hpp"
#include "tebuild/base/secrets.hpp"
#include "tebuild/sys/signals.hpp"

namespace tebuild::environment {

HostPool::HostPool(const EngineOptions& options, LockFile lock, sys::Deadline deadline, Connect connect)
    : options_(options),
      lock_(std::move(lock)),
      deadline_(deadline),
      connect_(std::move(connect)),
      cache_(options) {}

std::unique_ptr<BuildHost> HostPool::connect_to_engine(const std::string& url) const {
  const container::Engine engine = container::Engine::find(options_.engine, url);
  return std::make_unique<BuildHost>(engine, agent::container_runner(engine, cache_.scratch(), deadline_),
                                     std::make_unique<EngineImages>(engine, options_, lock_, deadline_),
                                     options_);
}

BuildHost& HostPool::host_at(const std::string& url) {
  const std::lock_guard guard(mutex_);
  std::unique_ptr<BuildHost>& host = hosts_[url];
  if (!host) host = connect_ ? connect_(url) : connect_to_engine(url);
  return *host;
}

void HostPool::give_up(const std::string& url, const std::string& why) {
  const std::lock_guard guard(mutex_);
  if (lost_.insert(url).second)
    log::warning("going on without {}: {}", printable(redact(url)), printable(redact(why)));
}

bool HostPool::is_lost(const std::string& url) {
  const std::lock_guard guard(mutex_);
  return lost_.contains(url);
}

BuildHost* HostPool::try_host(const std::string& url) {
  try {
    return is_lost(url) ? nullptr : &host_at(url);
  } catch (const Error& error) {
    if (error.code() != ExitCode::environment) throw;
    give_up(url, error.what());
    return nullptr;
  }
}

BuildHost& HostPool::host_for(std::optional<model::Arch> arch) {
  const Strings urls = remotes_for(options_, arch);
  for (auto url = urls.rbegin(); urls.size() > 1 && url != urls.rend(); ++url) {
    if (BuildHost* host = try_host(*url)) return *host;
  }
  return host_at(urls.empty() ? "" : urls.back());
}

bool HostPool::give_up_if_gone(const BuildHost& host, std::optional<model::Arch> arch) {
  const Strings urls = remotes_for(options_, arch);
  if (urls.size() < 2 || sys::interrupted() || host.engine().answers()) return false;
  const auto is_its_url = [&](const std::string& url) {
    const std::lock_guard guard(mutex_);
    return hosts_[url].get() == &host;
  };
  if (const auto url = std::ranges::find_if(urls, is_its_url); url != urls.end())
    give_up(*url, "it no longer answers");
  return !std::ranges::all_of(urls, [&](const std::string& url) { return is_lost(url); });
}

}  // namespace tebuild::environment
