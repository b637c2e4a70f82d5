#include "tebuild/environment/failed_containers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <ctime>
#include <utility>

#include "tebuild/base/log.hpp"
#include "tebuild/base/secrets.hpp"
#include "tebuild/sys/folder_lock.hpp"
#include "tebuild/sys/owner.hpp"

namespace tebuild::environment {
namespace {

constexpr const char* failed_record_name = "container.json";
constexpr const char* mounted_folder_name = "mounted";
/// A name goes on with the number of the day of the failure, and the key.
constexpr std::string_view failed_container_prefix = "tebuild-failed-";
constexpr long most_days_kept = 7;
/// The engine must have this much free for each byte that is kept, so that like builds still have room.
constexpr std::uint64_t free_bytes_per_kept_byte = 2;

struct FailedContainer {
  std::string name;
  std::string log;
  std::string engine;
  std::string url;
  std::string python;
  fs::path folder;  // of this record, named by its key
  fs::file_time_type time;

  std::string key() const { return folder.filename(); }
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FailedContainer, name, log, engine, url, python)

/// The newest is first.
std::vector<FailedContainer> failed_containers(const fs::path& cache) {
  std::vector<FailedContainer> all;
  std::error_code absent;
  for (const fs::path& folder : fs::directory_iterator(cache / model::failed_folder_name, absent)) {
    try {
      FailedContainer one = agent::Json::parse(sys::read_file(folder / failed_record_name));
      one.folder = folder;
      one.time = fs::last_write_time(folder / failed_record_name);
      all.push_back(one);
    } catch (const std::exception&) {  // another run is writing or removing it
    }
  }
  std::ranges::sort(all, std::greater(), &FailedContainer::time);
  return all;
}

sys::FolderLock lock_unless_open(const FailedContainer& failed) {
  return {failed.folder,
          [&] { throw Error("another shell is open in " + failed.name, "use that one, or leave it first"); }};
}

/// If its engine does not answer, the record stays for a later try.
void remove_if_possible(const FailedContainer& failed) {
  try {
    const sys::FolderLock lock = lock_unless_open(failed);
    container::Engine::find(failed.engine, failed.url).remove_container(failed.name);
    fs::remove_all(failed.folder);
  } catch (const std::runtime_error& error) {
    log::debug("{} stays: {}", failed.name, error.what());
  }
}

/// Puts the files that a container mounts back into the cache, for as long as it lives.
class RestoredMounts {
 public:
  explicit RestoredMounts(const fs::path& links) {
    std::error_code absent;
    for (const fs::path& link : fs::recursive_directory_iterator(links, absent)) {
      const fs::path place = "/" / link.lexically_relative(links);
      if (fs::exists(place)) continue;
      if (fs::is_directory(link)) {
        fs::create_directory(place);
      } else {
        sys::link_or_copy(link, place);
      }
      made_.insert(made_.begin(), place);
    }
  }
  RestoredMounts(const RestoredMounts&) = delete;
  RestoredMounts& operator=(const RestoredMounts&) = delete;
  ~RestoredMounts() {
    std::error_code in_use;
    for (const fs::path& path : made_) fs::remove(path, in_use);
  }

 private:
  std::vector<fs::path> made_;
};

/// No name tells a secret from a setting, and the engine shows a container's variables while it exists.
bool may_give_secret(const std::string& argument) {
  const bool is_short_option = argument.starts_with('-') && !argument.starts_with("--");
  const std::size_t letter = argument.find_first_not_of("-ditPq");  // these take no value
  return (is_short_option && letter != std::string::npos && argument[letter] == 'e') ||
         argument.starts_with("--env") || argument.starts_with("--secret") || redact(argument) != argument;
}

std::uint64_t size_of(const container::Engine& engine, const std::string& name) {
  const std::string size = engine.call({"container", "inspect", "--size", "--format={{.SizeRw}}", name});
  return std::strtoull(size.c_str(), nullptr, 10);
}

std::uint64_t free_space_beside(const agent::LastContainer& last) {
  const container::Container& made = last.sandbox.container;
  Strings args =
      run_arguments(last.engine, {.image = made.image, .arch = made.arch}, container::new_container_name());
  args.insert(args.end(), {"--rm", "--entrypoint=df", made.image, "--output=avail", "--block-size=1", "/"});
  return std::strtoull(split(trim(last.engine.call(args)), '\n').back().c_str(), nullptr, 10);
}

/// The room counts the containers of every cache folder, but only this folder's are removed to make it.
void make_room_for(const agent::LastContainer& last, const fs::path& cache, const KeepLimits& limits) {
  const std::uint64_t own_size = size_of(last.engine, last.sandbox.kept->name);
  std::vector<FailedContainer> earlier = failed_containers(cache);
  for (;; earlier.pop_back()) {
    if (std::cmp_less(earlier.size(), limits.most)) {
      std::uint64_t kept = own_size;
      for (const auto& [name, size] : failed_container_sizes(last.engine)) kept += size;
      const std::uint64_t free = free_space_beside(last);
      if (kept * free_bytes_per_kept_byte <= free) return;
      const bool would_fit_alone = own_size * free_bytes_per_kept_byte <= free + (kept - own_size);
      if (!would_fit_alone || std::cmp_less_equal(earlier.size(), limits.spared)) {
        throw Error(fmt::format("failed containers would take {}, and the engine has only {} free",
                                human_size(kept), human_size(free)));
      }
    }
    remove_if_possible(earlier.back());
  }
}

[[noreturn]] void refuse_key(const std::string& key, const std::vector<FailedContainer>& kept) {
  Error error(
      fmt::format("no container of a failure is kept as {}", printable(key)),
      "run the failure's `rerun` command; only the latest few stay, each until its row is built again");
  for (const FailedContainer& other : kept)
    error.excerpt += fmt::format("{} is of {}\n", other.key(), other.log);
  throw Error(error);
}

}  // namespace

Strings failed_container_names(const container::Engine& engine) {
  Strings names =
      split(trim(engine.call({"ps", "--all", fmt::format("--filter=label={}", container::own_label),
                              "--format={{.Names}}"})),
            '\n');
  std::erase_if(names, [](const std::string& name) { return !name.starts_with(failed_container_prefix); });
  return names;
}

std::map<std::string, std::uint64_t> failed_container_sizes(const container::Engine& engine) {
  std::map<std::string, std::uint64_t> sizes;
  for (const std::string& name : failed_container_names(engine)) {
    try {
      sizes.emplace(name, size_of(engine, name));
    } catch (const Error&) {  // another run has removed it
    }
  }
  return sizes;
}

std::string keep_failed(const agent::LastContainer& last, const fs::path& log, const fs::path& cache,
                        const KeepLimits& limits) {
  const container::Container& made = last.sandbox.container;
  if (last.has_secret) throw Error("it was given a password or a token");
  if (std::ranges::any_of(made.user_arguments, may_give_secret))
    throw Error("--run-arg gave it a variable or a secret");
  const std::string whose = fs::absolute(log).lexically_normal();
  remove_failed(cache, log);
  // This also ends those whose cache folder is gone, and with it their records.
  const long today = std::time(nullptr) / (24L * 60 * 60);
  for (const std::string& name : failed_container_names(last.engine)) {
    if (std::strtol(&name[failed_container_prefix.size()], nullptr, 10) + most_days_kept < today)
      last.engine.try_call({"rm", "--volumes", name});
  }
  make_room_for(last, cache, limits);

  std::string key = agent::short_digest({sys::owner_token(), whose});
  const FailedContainer failed{.name = fmt::format("{}{}-{}", failed_container_prefix, today, key),
                               .log = whose,
                               .engine = last.engine.program(),
                               .url = last.engine.url(),
                               .python = last.sandbox.python,
                               .folder = cache / model::failed_folder_name / key};
  // Under its old name, the next run would take it for an orphan.
  last.engine.call({"rename", last.sandbox.kept->name, failed.name});
  last.sandbox.kept->remove = {};
  sys::write_file(failed.folder / failed_record_name, agent::json_text(failed));
  fs::rename(last.mounted->path(), failed.folder / mounted_folder_name);
  return key;
}

void remove_failed(const fs::path& cache, const fs::path& log) {
  for (const FailedContainer& failed : failed_containers(cache)) {
    const bool has_expired =
        fs::file_time_type::clock::now() - failed.time > std::chrono::days(most_days_kept);
    if (has_expired || log.empty() || failed.log == fs::absolute(log).lexically_normal())
      remove_if_possible(failed);
  }
}

int reopen_failed(const std::string& key, const std::string& script, const CacheFolder& cache) {
  std::vector<FailedContainer> kept = failed_containers(cache.path());
  const auto found = std::ranges::find(kept, key, &FailedContainer::key);
  if (found == kept.end()) refuse_key(key, kept);
  const FailedContainer failed = *found;
  const sys::FolderLock lock = lock_unless_open(failed);
  const container::Engine engine = container::Engine::find(failed.engine, failed.url);
  if (!engine.try_call({"container", "inspect", failed.name})) {
    throw Error(fmt::format("{} no longer has the container {}", failed.engine, failed.name),
                "run the failure's `rerun` command, with the same DOCKER_HOST or context");
  }
  const RestoredMounts mounts(failed.folder / mounted_folder_name);
  const agent::Sandbox sandbox{.python = failed.python, .kept = std::make_shared<agent::OwnedContainer>()};
  sandbox.kept->name = failed.name;
  return agent::container_runner(engine, cache.scratch(), {})
      ->attach({agent::ReopenRequest{script}, sandbox});
}

}  // namespace tebuild::environment
