#pragma once

#include <optional>
#include <string>

#include "tebuild/environment/host_pool.hpp"

/// Single files from the package index. One that is asked for by its exact version is kept in the cache
/// folder, under a key that includes the index.
namespace tebuild::environment {

struct Fetch {
  std::string requirement;
  std::optional<model::Arch> arch;  // of the row; by default the engine's
  bool ignore_cache = false;
};

fs::path fetch_sdist(const Fetch& fetch, HostPool& hosts, agent::TaskLog& log);
/// `python` is a row's, such as "3.13t".
fs::path fetch_wheel(const Fetch& fetch, const std::string& python, HostPool& hosts, agent::TaskLog& log);

}  // namespace tebuild::environment
