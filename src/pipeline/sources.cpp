#include "tebuild/pipeline/sources.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "tebuild/environment/fetch.hpp"
#include "tebuild/model/placeholders.hpp"
#include "tebuild/pipeline/log.hpp"
#include "tebuild/pipeline/output.hpp"
#include "tebuild/source/source_version.hpp"

namespace tebuild::pipeline {

std::string Sources::origin_of(const model::Target& target) const {
  const bool is_given = target.recipe->source.empty() && !options_.source.empty();
  return is_given ? options_.source : model::source_of(release_.project, target);
}

bool Sources::is_built(const source::Snapshot& source, const std::string& origin) const {
  return !options_.rebuild && std::ranges::all_of(release_.targets, [&](const model::Target& target) {
    if (!target.recipe->prebuilt.empty() || origin_of(target) != origin) return true;
    const std::optional<model::Manifest> manifest = model::manifest_in(fs::path(options_.out) / target.id);
    return manifest && source.is_recorded_in(manifest->source);
  });
}

source::SnapshotOptions Sources::snapshot_options(const std::string& origin) const {
  source::SnapshotOptions chosen{
      .exclusions = {.patterns = release_.project.exclude,
                     .out = options_.out,
                     .cache = environment::cache_path(options_.engines)},
      .scratch = scratch_,
      .use_cache = !options_.no_cache,
      .is_built = [this, origin](const source::Snapshot& source) { return is_built(source, origin); }};
  for (const model::Target& row : release_.universe) chosen.exclusions.target_ids.push_back(row.id);
  return chosen;
}

source::Snapshot Sources::read(const std::string& origin, const model::Target& target,
                               environment::HostPool* hosts) const {
  if (const std::string requirement = source::index_requirement(origin); !requirement.empty()) {
    if (hosts == nullptr)
      return {.origin = origin, .is_sdist = true, .version = requirement.substr(requirement.find("==") + 2)};
    BuildLog log = setup_log(hosts->cache().path());
    source::Snapshot source = source::take_sdist(
        environment::fetch_sdist({requirement, target.arch(), options_.no_cache}, *hosts, log),
        snapshot_options(origin));
    source.origin = origin;
    return source;
  }
  if (!fs::exists(origin)) {
    throw Error("the source " + printable(origin) + " does not exist",
                "name a folder, an sdist or pypi:NAME==VERSION, with --source or `project.source`");
  }
  return fs::is_directory(origin) ? source::take_folder(origin, snapshot_options(origin))
                                  : source::take_sdist(origin, snapshot_options(origin));
}

void Sources::check(const source::Snapshot& source, const model::Recipe& recipe) {
  if (!source.is_sdist) return;
  const model::Recipe& first = *first_users_.emplace(source.origin, &recipe).first->second;
  if (first.directory != recipe.directory) {
    throw Error(
        fmt::format(
            "{} is an sdist, which contains one package, but both `{}` and `{}` would be built from it",
            source.origin, first.name, recipe.name),
        "pass --prebuilt NAME for those that it does not contain");
  }
  if (!options_.expected_version.empty() && !source.version.empty() && recipe.dev_version.empty() &&
      source.version != options_.expected_version) {
    throw Error(
        fmt::format("{} is version {}, not {}", source.origin, source.version, options_.expected_version),
        "pass that release's sdist as --source, or change --expect-version");
  }
}

std::shared_ptr<const source::Snapshot> Sources::of(const model::Target& target,
                                                    environment::HostPool* hosts) {
  const std::string origin = origin_of(target);
  std::shared_ptr<const source::Snapshot>& source = snapshots_[origin];
  if (!source || (hosts != nullptr && source->folder.empty()))
    source = std::make_shared<const source::Snapshot>(read(origin, target, hosts));
  check(*source, *target.recipe);
  return source;
}

source::Pyproject Sources::pyproject_in(const source::Snapshot& source, const std::string& directory,
                                        const std::string& id) {
  if (source.folder.empty()) return {};
  const fs::path folder = source.folder / directory;
  const std::lock_guard lock(mutex_);
  if (const auto known = pyprojects_.find(folder); known != pyprojects_.end()) return known->second;
  const fs::path pyproject = source.locate(fs::path(directory) / "pyproject.toml");
  if (!fs::exists(pyproject) && !fs::exists(source.locate(fs::path(directory) / "setup.py"))) {
    throw Error(
        fmt::format("{}: {} has no pyproject.toml or setup.py", id, folder.string()),
        "pass the project's folder with --source, or set `project.source` or the wheel's `directory`");
  }
  source::warn_of_hidden_tags(source, directory);
  return pyprojects_[folder] = source::read_pyproject(pyproject.parent_path());
}

std::string Sources::static_version(const source::Snapshot& source, const std::string& directory) {
  const fs::path folder =
      fs::is_directory(source.folder / directory) ? source.folder / directory : source.folder;
  if (!versions_.contains(folder)) {
    const auto found = source::source_version({.folder = folder});
    versions_[folder] = found && found->certain ? found->version : "";
  }
  return versions_.at(folder);
}

}  // namespace tebuild::pipeline
