#include "tebuild/pipeline/sources.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "tebuild/base/log.hpp"
#include "tebuild/environment/fetch.hpp"
#include "tebuild/model/placeholders.hpp"
#include "tebuild/pipeline/log.hpp"
#include "tebuild/pipeline/output.hpp"
#include "tebuild/source/checkout.hpp"
#include "tebuild/source/sdist.hpp"
#include "tebuild/source/source_version.hpp"

namespace tebuild::pipeline {

std::string Sources::origin_of(const model::Target& target) const {
  const bool is_given = target.recipe->source.empty() && !options_.source.empty();
  if (is_given) return options_.source;
  const std::string origin = model::source_of(release_.project, target);
  const std::string& released = options_.release_version;
  // An sdist on an index has no tags, so a release's source is the sdist of its version.
  if (!released.empty() && origin.starts_with("pypi:") && !target.values.has("version"))
    return origin.substr(0, origin.find("==")) + "==" + released;
  const std::string& version = released.empty() ? options_.expected_version : released;
  return version.empty() ? origin : replace_all(origin, "<version>", version);
}

std::string Sources::ref_for(const std::string& origin) const {
  if (!options_.ref.empty()) return options_.ref;
  const bool is_of_release = !options_.release_tag.empty() && !options_.release_version.empty();
  if (!is_of_release || origin == options_.source || fs::is_regular_file(origin) ||
      source::is_unpacked_sdist(origin) || source::repository_around(origin).empty())
    return {};
  std::string ref = "refs/tags/" + options_.release_tag;
  if (source::has_ref(origin, ref)) return ref;
  throw Error(printable(fmt::format("the checkout of {} has no tag {}", origin, options_.release_tag)),
              "run `git fetch --tags`, or name that release's commit with --ref");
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
  if (contains(origin, "<version>")) {
    throw Error(ExitCode::usage, "`project.source` uses {version}, and no version is named",
                "pass --expect-version VERSION, or the release's tag as --missing or --ref");
  }
  if (const std::string requirement = source::index_requirement(origin); !requirement.empty()) {
    if (!options_.ref.empty() && options_.release_version.empty()) {
      throw Error(ExitCode::usage,
                  printable(fmt::format("--ref {}: {} has no git refs", options_.ref, origin)),
                  "name a tag that fits `project.tag`, to build the sdist of its version");
    }
    if (hosts == nullptr)
      return {.origin = origin, .is_sdist = true, .version = requirement.substr(requirement.find("==") + 2)};
    BuildLog log = setup_log(hosts->cache().path());
    source::Snapshot source = source::take_sdist(
        environment::fetch_sdist({requirement, target.arch(), options_.no_cache}, *hosts, log),
        snapshot_options(origin));
    source.origin = origin;
    return source;
  }
  if (const std::string ref = ref_for(origin); !ref.empty())
    return source::take_at_ref(origin, ref, snapshot_options(origin));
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
  return target.recipe->patches.empty() ? source : patched(*source, target);
}

std::shared_ptr<const source::Snapshot> Sources::patched(const source::Snapshot& source,
                                                         const model::Target& target) {
  const Strings names =
      model::expand_known(target.recipe->patches, model::placeholders(release_.project, target));
  std::shared_ptr<const source::Snapshot>& known =
      patched_[{source.origin, source.digest, join(names, "\n")}];
  if (known) return known;
  try {
    return known = std::make_shared<const source::Snapshot>(
               source::with_patches(source, model::read_patches(release_.project, target), scratch_));
  } catch (const Error& error) {
    if (!options_.keep_going || scratch_.empty() || error.code() != ExitCode::failed) throw;
    log::warning("the rows that have this patch will fail: {}", error.what());
    auto refused = std::make_shared<source::Snapshot>(source);
    refused->refusal = std::current_exception();
    return known = refused;
  }
}

source::Pyproject Sources::pyproject_in(const source::Snapshot& source, const std::string& directory,
                                        const std::string& id) {
  if (source.folder.empty()) return {};
  const fs::path folder = source.folder / directory;
  const std::lock_guard lock(mutex_);
  const fs::path pyproject = source.locate(fs::path(directory) / "pyproject.toml");
  if (const auto known = pyprojects_.find(pyproject); known != pyprojects_.end()) return known->second;
  if (!fs::exists(pyproject) && !fs::exists(source.locate(fs::path(directory) / "setup.py"))) {
    throw Error(
        fmt::format("{}: {} has no pyproject.toml or setup.py", id,
                    source.ref.empty()
                        ? folder.string()
                        : (fs::path(source.origin) / directory).string() + " at " + source.ref),
        "pass the project's folder with --source, or set `project.source` or the wheel's `directory`");
  }
  source::warn_of_hidden_tags(source, directory);
  return pyprojects_[pyproject] = source::read_pyproject(pyproject.parent_path());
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
