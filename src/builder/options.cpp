#include "tebuild/builder/options.hpp"

#include <cmath>

#include "tebuild/base/error.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::builder {

std::filesystem::path cache_folder(const EngineOptions& options) {
  if (!options.cache.empty()) return std::filesystem::absolute(options.cache).lexically_normal();
  const std::filesystem::path shared = sys::environment("XDG_CACHE_HOME");
  const std::filesystem::path home = sys::environment("HOME");
  if (shared.empty() && home.empty()) {
    throw Error(ExitCode::environment, "there is no folder for the cache, since HOME is not set",
                "pass --cache DIR");
  }
  return (shared.empty() ? home / ".cache" : shared) / "tebuild";
}

double timeout_seconds(const std::string& text) {
  if (text.empty()) return 0;
  char* end = nullptr;
  const double amount = std::strtod(text.c_str(), &end);
  const std::string unit = end;
  if (!std::isfinite(amount) || amount <= 0 || !contains(Strings{"", "s", "m", "h"}, unit)) {
    throw Error(ExitCode::usage, "--timeout " + printable(text) + " is no length of time",
                "give minutes, or a number with s, m or h");
  }
  return amount * (unit == "s" ? 1 : unit == "h" ? 3600 : 60);
}

}  // namespace tebuild::builder
