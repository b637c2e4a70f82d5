#include "tebuild/environment/failed_containers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>

#include "tebuild/base/log.hpp"
#include "tebuild/base/secrets.hpp"
#include "tebuild/environment/download_settings.hpp"
#include "tebuild/sys/folder_lock.hpp"
#include "tebuild/sys/owner.hpp"

namespace tebuild::environment {
namespace {

constexpr const char* failed_record_name = "container.json";
/// Links to the cache's files that the container mounts. Most are scratch, and it cannot start without them.
constexpr const char* mounted_folder_name = "mounted";
/// A name goes on with the number of the day of the failure, and the key.
constexpr std::string_view failed_container_prefix = "tebuild-failed-";
constexpr long most_days_kept = 7;

struct FailedContainer {
  std::string name;
  std::string log;
  std::string engine;
  std::string url;
  std::string python;
  bool has_network = false;
  fs::path folder;  // of this record, named by its key
  fs::file_time_type time;

  std::string key() const { return folder.filename(); }
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FailedContainer, name, log, engine, url, python, has_network)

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
  RestoredMounts(const fs::path& links, const fs::path& cache) {
    std::error_code absent;
    for (const fs::path& link : fs::recursive_directory_iterator(links, absent)) {
      const fs::path place = cache / link.lexically_relative(links);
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

bool was_given_secret(const container::Container& container) {
  return std::ranges::any_of(container.user_arguments, [](const std::string& word) {
    const std::string name(without_prefix(word, {"--env=", "-e=", "-e"}));
    const std::string text = word + " " + sys::environment(name.c_str());
    return redact(text) != text || word.starts_with("--env-file") || word.starts_with("--env-host");
  });
}

std::string keep_failed(const agent::LastContainer& last, const fs::path& log, const fs::path& cache,
                        int most) {
  const std::string whose = fs::absolute(log).lexically_normal();
  remove_failed(cache, log);
  const std::vector<FailedContainer> earlier = failed_containers(cache);
  for (auto i = static_cast<std::size_t>(most - 1); i < earlier.size(); ++i) remove_if_possible(earlier[i]);
  // This also ends those whose cache folder is gone, and with it their records.
  const long today = std::time(nullptr) / (24L * 60 * 60);
  for (const std::string& name : failed_container_names(last.engine)) {
    if (std::strtol(&name[failed_container_prefix.size()], nullptr, 10) + most_days_kept < today)
      last.engine.try_call({"rm", "--volumes", name});
  }

  const container::Container& made = last.sandbox.container;
  const std::string key = agent::short_digest({sys::owner_token(), whose});
  const FailedContainer failed{.name = fmt::format("{}{}-{}", failed_container_prefix, today, key),
                               .log = whose,
                               .engine = last.engine.program(),
                               .url = last.engine.url(),
                               .python = last.sandbox.python,
                               .has_network = has_network(made),
                               .folder = cache / model::failed_folder_name / key};
  // Under its old name, the next run would take it for an orphan.
  last.engine.call({"rename", last.sandbox.kept->name, failed.name});
  last.sandbox.kept->remove = {};
  sys::write_file(failed.folder / failed_record_name, agent::json_text(failed));
  for (const container::Mount& mount : made.mounts) {
    if (mount.type != container::Mount::Type::bind || !fs::is_regular_file(mount.source)) continue;
    const fs::path link =
        failed.folder / mounted_folder_name / fs::path(mount.source).lexically_relative(cache);
    fs::create_directories(link.parent_path());
    sys::link_or_copy(mount.source, link);
  }
  return key;
}

void remove_failed(const fs::path& cache, const fs::path& log) {
  for (const FailedContainer& failed : failed_containers(cache)) {
    if (log.empty() || failed.log == fs::absolute(log).lexically_normal()) remove_if_possible(failed);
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
  const RestoredMounts mounts(failed.folder / mounted_folder_name, cache.path());
  const agent::Sandbox sandbox{.python = failed.python, .kept = std::make_shared<agent::OwnedContainer>()};
  sandbox.kept->name = failed.name;
  const agent::ReopenRequest request{script, failed.has_network ? proxy_variables() : model::Variables()};
  return agent::container_runner(engine, cache.scratch(), {})->attach({request, sandbox});
}

}  // namespace tebuild::environment
