#include "tebuild/environment/fetch.hpp"

#include <fmt/core.h>

#include <atomic>

#include "tebuild/environment/download_settings.hpp"
#include "tebuild/environment/toolkit.hpp"

namespace tebuild::environment {
namespace {

/// Empty if the folder has no file.
fs::path only_file_in(const fs::path& folder) {
  std::error_code absent;
  const fs::directory_iterator first(folder, absent);
  return first == fs::directory_iterator() ? fs::path() : first->path();
}

/// By renaming, since another run may be reading the file that is there.
fs::path keep_in(const fs::path& folder, const fs::path& file) {
  fs::path kept = folder / file.filename();
  fs::create_directories(folder);
  fs::rename(file, kept);
  for (const fs::directory_entry& older : fs::directory_iterator(folder)) {
    if (older.path() != kept) fs::remove(older);
  }
  return kept;
}

template <typename Request>
fs::path fetch_file(const Fetch& fetch, const Request& request, HostPool& hosts, agent::TaskLog& log) {
  const fs::path kept = hosts.cache().path() / "fetched" /
                        agent::short_digest({Request::task, agent::Json(request), index_identity()});
  const bool is_exact = contains(fetch.requirement, "==") && !contains(fetch.requirement, "*");
  if (fs::path file = only_file_in(kept); is_exact && !fetch.ignore_cache && !file.empty()) return file;

  log.begin("download");
  log.progress(fetch.requirement);
  static std::atomic<int> serial = 0;
  const fs::path output = hosts.cache().scratch() / fmt::format("{}-{}", Request::task, serial++);
  hosts.host_for(fetch.arch).download(request, log, output);
  return is_exact ? keep_in(kept, only_file_in(output)) : only_file_in(output);
}

Strings platform_tags(model::Arch arch) {
  Strings tags = {fmt::format("linux_{}", arch), fmt::format("manylinux2014_{}", arch)};
  const int newest = std::stoi(split(toolkit().base.glibc, '.').at(1));
  for (int minor = 17; minor <= newest; ++minor)
    tags.push_back(fmt::format("manylinux_2_{}_{}", minor, arch));
  return tags;
}

}  // namespace

fs::path fetch_sdist(const Fetch& fetch, HostPool& hosts, agent::TaskLog& log) {
  agent::FetchSdistRequest request;
  request.requirement = fetch.requirement;
  return fetch_file(fetch, request, hosts, log);
}

fs::path fetch_wheel(const Fetch& fetch, const std::string& python, HostPool& hosts, agent::TaskLog& log) {
  agent::FetchWheelRequest request;
  request.requirement = fetch.requirement;
  request.python_version = replace_all(python, "t", "");
  request.abi = "cp" + replace_all(python, ".", "");
  request.platforms = platform_tags(fetch.arch ? *fetch.arch : hosts.host_for({}).engine().arch());
  return fetch_file(fetch, request, hosts, log);
}

}  // namespace tebuild::environment
