#include "tebuild/publish/nightly.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/base/log.hpp"
#include "tebuild/matrix/expansion.hpp"
#include "tebuild/model/nightly.hpp"
#include "tebuild/model/placeholders.hpp"
#include "tebuild/publish/github/checks.hpp"
#include "tebuild/publish/github/records.hpp"
#include "tebuild/publish/index/catalog.hpp"
#include "tebuild/publish/one_commit.hpp"
#include "tebuild/publish/release_tag.hpp"
#include "tebuild/source/git.hpp"
#include "tebuild/sys/url.hpp"

namespace tebuild::publish {
namespace {

/// A draft has not been published yet. The time of an upload does not show which version is the last: a
/// project's version may go back, and the date does not.
std::vector<model::Manifest> last_builds_on(github::Repository& repository, const std::string& tag) {
  const std::optional<github::Release> release = repository.find_release(tag);
  if (!release || release->draft) return {};
  std::vector<model::Manifest> builds;
  ReleaseRecords records = read_records(repository, repository.assets(*release));
  for (auto* recorded : {&records.manifests, &records.on_pypi}) {
    for (auto& [name, build] : *recorded) builds.push_back(std::move(build));
  }
  const auto age = [](const model::Manifest& build) {
    return std::pair(value_or_empty(build.names, "date"), packaging::parse_version(build.version));
  };
  if (builds.empty()) return builds;
  const std::string newest = std::ranges::max_element(builds, {}, age)->version;
  std::erase_if(builds, [&](const model::Manifest& build) { return build.version != newest; });
  return builds;
}

/// Why the last nightly's wheel for a target is not what would be built now, or "". Its date does not count.
std::string change_since(const std::vector<model::Manifest>& last, const model::Project& project,
                         model::Target target) {
  const auto build = std::ranges::find(last, target.id, &model::Manifest::id);
  if (build == last.end()) return "it has no wheel for " + target.id;
  const std::string folder = model::source_of(project, target);
  if (fs::is_directory(folder) &&
      trim(source::run_git(folder, {"rev-parse", "HEAD"}).out) != commit_of(*build))
    return "the source has a new commit";
  model::Recipe recipe = *target.recipe;
  if (build->names.contains("date")) recipe.settled["date"] = build->names.at("date");
  target.recipe = std::make_shared<const model::Recipe>(std::move(recipe));
  model::Differences differences = compare(build->record(), record_of(project, target));
  std::erase_if(differences,
                [](const model::Difference& one) { return !one.was || one.input == model::Input::checks; });
  return differences.empty() ? "" : target.id + ": " + describe(differences);
}

bool is_on_index(const config::ReleaseFile& file, const std::string& version) {
  if (!file.workflow.deploy_index) return true;
  return std::ranges::count(served_catalog(sys::as_folder_url(file.index.url)), version,
                            &IndexEntry::version) > 0;
}

void warn_if_released(github::Repository& repository, const model::Project& project,
                      const std::string& version) {
  std::optional<packaging::Version> base = packaging::parse_version(version);
  if (!base || !has_version_in_tag(project)) return;
  base->dev.clear();
  if (const std::string own = to_string(base->without_local());
      repository.commit_of_tag(tag_for(project, own))) {
    log::warning("{} is released, and installers take it for newer than {}; raise the project's version", own,
                 version);
  }
}

}  // namespace

std::vector<model::Manifest> newest_builds(const PublishRequest& request) {
  const config::ReleaseFile file(request.file, config::read_release_bytes(request.file));
  github::Repository repository = repository_for(request, file.project);
  return last_builds_on(repository, request.policy.tag);
}

bool is_nightly_due(const PublishRequest& request, const matrix::ReleaseMatrix& release,
                    const std::string& version) {
  const config::ReleaseFile& file = *release.expansion->file;
  github::Repository repository = repository_for(request, release.project);
  const std::vector<model::Manifest> last = last_builds_on(repository, request.policy.tag);
  const std::vector<model::Target> promised = promised_targets(release);
  warn_if_released(repository, file.project, version);
  if (last.empty() || request.policy.on_conflict == OnConflict::replace) return true;
  const std::string& published = last.front().version;
  std::string change;
  for (const model::Target& target : promised) {
    if (change.empty()) change = change_since(last, release.project, target);
  }
  if (change.empty() && is_on_index(file, published)) {
    log::info("nothing has changed since {}, so no nightly is due", printable(published));
    return false;
  }
  const std::string today = model::with_dev_number(version.empty() ? published : version,
                                                   model::dev_number(release.project, promised.front()));
  if (!change.empty() && packaging::public_version(today) == packaging::public_version(published)) {
    log::warning("{} is out already, and stays as it is, though {}; the next dev version will have that",
                 printable(published), printable(change));
    return false;
  }
  log::info("a nightly is due after {}: {}", printable(published),
            change.empty() ? "the index lacks it" : printable(change));
  return true;
}

}  // namespace tebuild::publish
