#include <fmt/core.h>

#include <algorithm>

#include "tebuild/base/log.hpp"
#include "tebuild/cli/commands.hpp"
#include "tebuild/cli/options.hpp"
#include "tebuild/environment/cache_entries.hpp"
#include "tebuild/environment/cache_folder.hpp"
#include "tebuild/environment/storage.hpp"
#include "tebuild/model/shipping.hpp"

namespace tebuild::cli {
namespace {

/// A download puts several artifacts into a folder each, but a lone one into the top folder.
Strings caches_in(const fs::path& top) {
  Strings folders;
  std::error_code absent;
  if (fs::is_directory(top / "ccache")) folders.push_back(top);
  for (const fs::path& folder : fs::directory_iterator(top, absent)) {
    if (fs::is_directory(folder / "ccache")) folders.push_back(folder);
  }
  std::ranges::sort(folders);
  return folders;
}

ExitCode merge_caches(Strings folders, const std::string& below, const fs::path& into) {
  if (folders.empty() && below.empty())
    throw Error(ExitCode::usage, "there is nothing to merge", "name cache folders, or pass --below DIR");
  if (!below.empty()) std::ranges::move(caches_in(below), std::back_inserter(folders));
  for (const std::string& folder : folders) {
    if (fs::is_directory(folder)) continue;
    throw Error(printable(folder) + " is not a folder",
                "name folders that were given to --cache or --added, and leave out that of a lost slice");
  }
  for (const std::string& folder : folders) {
    if (!fs::is_directory(fs::path(folder) / "ccache"))
      log::warning("{} has no compiler cache, which would be its folder `ccache`", printable(folder));
    fmt::print("added {} entries from {}\n", environment::merge_cache(folder, into), printable(folder));
  }
  return ExitCode::ok;
}

ExitCode trim_to(const std::string& size, const fs::path& cache) {
  const std::optional<std::uint64_t> bytes = model::parse_size(size);
  if (!bytes) {
    throw Error(ExitCode::usage, fmt::format("--max-size: \"{}\" is not a size", printable(size)),
                "write it like 500MiB or 2GB");
  }
  fmt::print("removed {}\n", human_size(environment::trim_cache(cache, *bytes)));
  return ExitCode::ok;
}

}  // namespace

void add_cache(Command& root) {
  struct Request {
    environment::EngineOptions options;
    bool json = false;
    Strings folders;
    std::string below;
    std::string max_size;
  };
  const auto request = std::make_shared<Request>();
  Command cache = root.subcommand("cache", "Show, merge and prune the compiler cache and downloads",
                                  "tebuild cache list");

  Command list = cache.subcommand("list", "Show the cache's folders, with their sizes", "tebuild cache list");
  add_cache_option(list, request->options);
  list.flag("--json", request->json, "Print JSON");
  list.on_run([request] {
    fmt::print("{}", environment::describe(environment::list_cache(environment::cache_path(request->options)),
                                           request->json));
    return ExitCode::ok;
  });

  Command merge = cache.subcommand("merge", "Add other cache folders to this one, such as those of slices",
                                   "tebuild cache merge slice-1 slice-2");
  merge.option("folders DIR", request->folders, "Cache folders, which stay as they are");
  merge.option("--below DIR", request->below, "Also the cache folders in this folder, if there are any");
  add_cache_option(merge, request->options);
  merge.on_run([request] {
    return merge_caches(request->folders, request->below, environment::cache_path(request->options));
  });

  Command prune =
      cache.subcommand("prune", "Remove what tebuild keeps in the cache folder", "tebuild cache prune");
  add_cache_option(prune, request->options);
  prune.option("--max-size SIZE", request->max_size,
               "Only shrink the compiler cache to this size, oldest entries first");
  prune.on_run([request] {
    if (!request->max_size.empty())
      return trim_to(request->max_size, environment::cache_path(request->options));
    for (const std::string& name : environment::prune_cache(environment::cache_path(request->options)))
      fmt::print("removed {}\n", name);
    return ExitCode::ok;
  });
}

}  // namespace tebuild::cli
