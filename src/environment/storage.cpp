#include "tebuild/environment/storage.hpp"

#include <array>

#include "tebuild/base/log.hpp"
#include "tebuild/base/table.hpp"
#include "tebuild/environment/cache_folder.hpp"
#include "tebuild/environment/failed_containers.hpp"

namespace tebuild::environment {
namespace {

/// The names that tebuild and ccache give to what they put into a subfolder of the cache.
bool is_cache_entry(const std::string& name) {
  return name.find_first_not_of("0123456789abcdef") == std::string::npos ||
         matches_any({"inputs", "costs", "history", "merged", "slots", "tmp", "lock", "CACHEDIR.TAG",
                      "tebuild-*", ".tebuild-*"},
                     name);
}

Strings own_images(const container::Engine& engine) {
  Strings names = split(trim(engine.call({"images", "--format={{.Repository}}:{{.Tag}}"})), '\n');
  std::erase_if(names, [](const std::string& name) { return !name.starts_with("localhost/tebuild-"); });
  return names;
}

bool has_volume(const container::Engine& engine, const std::string& name) {
  return engine.try_call({"volume", "inspect", name}).has_value();
}

}  // namespace

std::string describe(const std::vector<StorageEntry>& stored, bool as_json) {
  Table table{{"kind", "size", "name"}};
  agent::Json entries = agent::Json::array();
  for (const StorageEntry& entry : stored) {
    table.rows.push_back({entry.kind, human_size(entry.size), entry.name});
    entries.push_back({{"kind", entry.kind}, {"name", entry.name}, {"size", entry.size}});
  }
  return as_json ? agent::json_text({{"entries", entries}}) : as_text(table);
}

std::vector<StorageEntry> list_images(BuildHost& host, agent::TaskLog& log) {
  const container::Engine& engine = host.engine();
  std::vector<StorageEntry> stored;
  for (const std::string& name : own_images(engine)) {
    if (const auto image = engine.inspect_image(name)) stored.push_back({"image", name, image->size});
  }
  for (const auto& [name, size] : failed_container_sizes(engine)) stored.push_back({"container", name, size});
  if (!has_volume(engine, packages_volume)) return stored;
  log.begin("measuring");
  const agent::Inventory found = host.download(agent::InventoryRequest{}, log);
  for (const auto& [name, part] : found.parts) stored.push_back({"part", name, part.size});
  stored.push_back({"total", "all parts and their downloads, on disk", found.size});
  return stored;
}

Strings prune_images(const container::Engine& engine, bool base_too) {
  engine.remove_orphans();
  Strings removed;
  const auto remove = [&](const std::string& kind, const std::string& name) {
    if (engine.try_call({kind, "rm", name})) {
      removed.push_back(name);
    } else {
      log::warning("{} is in use, and stays", name);
    }
  };
  for (const std::string& name : failed_container_names(engine)) remove("container", name);
  for (const char* volume : {packages_volume, compilers_volume, ccache_volume}) {
    if (has_volume(engine, volume)) remove("volume", volume);
  }
  // Newest first, and so each layer before the one under it.
  for (const std::string& name : own_images(engine)) {
    if ((base_too || !name.starts_with("localhost/tebuild-base:")) && engine.inspect_image(name))
      remove("image", name);
  }
  return removed;
}

std::vector<StorageEntry> list_cache(const fs::path& cache) {
  std::vector<StorageEntry> stored;
  for (const char* name : model::cache_subfolders) {
    StorageEntry& entry = stored.emplace_back(StorageEntry{name, (cache / name).string()});
    std::error_code absent;
    for (const auto& file : fs::recursive_directory_iterator(cache / name, absent)) {
      if (!file.is_symlink() && file.is_regular_file()) entry.size += file.file_size();
    }
  }
  return stored;
}

Strings prune_cache(const fs::path& cache) {
  Strings removed;
  // `--cache` could name any folder, and what another program keeps there is not ours to remove.
  if (!fs::exists(cache / model::cache_marker)) return removed;
  remove_failed(cache);
  for (const char* name : model::cache_subfolders) {
    std::error_code absent_or_shared;
    std::uintmax_t count = 0;
    for (const fs::path& entry : fs::directory_iterator(cache / name, absent_or_shared))
      count += is_cache_entry(entry.filename().string()) ? fs::remove_all(entry) : 0;
    if (fs::remove(cache / name, absent_or_shared) || count > 0) removed.push_back((cache / name).string());
  }
  return removed;
}

}  // namespace tebuild::environment
