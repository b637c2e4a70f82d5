#include "tebuild/environment/cache_folder.hpp"

#include "tebuild/base/error.hpp"
#include "tebuild/sys/owner.hpp"

namespace tebuild::environment {
namespace {

fs::path swept_scratch(const fs::path& cache) {
  fs::path folder = cache / model::cache_marker;
  fs::create_directories(folder);
  for (const auto& entry : fs::directory_iterator(folder)) {
    std::error_code ignored;
    if (sys::owner_is_gone(entry.path().filename().string())) fs::remove_all(entry, ignored);
  }
  return folder;
}

}  // namespace

fs::path cache_path(const EngineOptions& options) {
  if (!options.cache.empty()) return fs::absolute(options.cache).lexically_normal();
  const fs::path shared = sys::environment("XDG_CACHE_HOME");
  const fs::path home = sys::environment("HOME");
  if (shared.empty() && home.empty()) {
    throw Error(ExitCode::environment, "there is no folder for the cache, since HOME is not set",
                "pass --cache DIR");
  }
  return fs::absolute(shared.empty() ? home / ".cache" : shared) / "tebuild";
}

CacheFolder::CacheFolder(const EngineOptions& options)
    : path_(cache_path(options)), scratch_(swept_scratch(path_), sys::owner_token() + "-") {}

}  // namespace tebuild::environment
