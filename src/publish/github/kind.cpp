#include <algorithm>

#include "tebuild/base/log.hpp"
#include "tebuild/model/names.hpp"
#include "tebuild/publish/findings.hpp"
#include "tebuild/publish/github/checks.hpp"
#include "tebuild/publish/github/github_destination.hpp"
#include "tebuild/publish/published_name.hpp"
#include "tebuild/publish/release_tag.hpp"

namespace tebuild::publish {
namespace {

/// Counts only an asset that pip can download: a public one, under its installable name.
void note_published_assets(const Assignment& job, github::Repository& repository, const ReleaseState& state,
                           const std::string& version, PublishedFiles& published) {
  if (!state.release || state.release->draft || state.assets.empty() || repository.is_private()) return;
  const ReleaseRecords records = read_records(repository, state.assets);
  for (const model::Target& target : job.targets) {
    std::string name =
        target.recipe->asset.empty() ? published_name(job.release.project, target, version) : "";
    for (const auto& [asset, build] : records.manifests) {
      if (build.id == target.id && build.version == version && build.file == asset) name = asset;
    }
    const github::Asset* asset = github::find_asset(state.assets, name);
    if (asset == nullptr || !asset->whole) continue;
    published.note(target.id, model::PublishTo::github, asset->download_url,
                   asset->sha256.empty() ? value_or_empty(records.checksums, name) : asset->sha256);
  }
}

void preflight_github(const Assignment& job, const std::string& version, PublishedFiles& published) {
  github::Repository repository = repository_for(job.request, job.release.project);
  Strings names = {checksums_asset, manifest_asset};
  for (const model::Target& target : job.targets) {
    names.push_back(published_name(job.release.project, target, version.empty() ? "0" : version));
    if (!github::keeps_asset_name(replace_all(replace_all(names.back(), "<", ""), ">", ""))) {
      throw Error("GitHub would rename " + printable(names.back()),
                  "keep the `asset` name to letters, digits and . _ - +");
    }
  }
  for (const model::Target& target : job.targets) {
    if (target.recipe->shipping.debug_symbols)
      names.push_back(model::debug_symbols_name(
          published_name(job.release.project, target, version.empty() ? "0" : version)));
  }
  const ReleaseState state = read_release_state(repository, job.request.policy.tag, job.request.create,
                                                !has_version_in_tag(job.release.project));
  std::erase_if(names, [&](const std::string& name) { return github::find_asset(state.assets, name); });
  require_room(state, names.size());
  log::info("{} can take the {}", state.label, counted(job.targets.size(), "file"));
  if (job.request.policy.on_conflict == OnConflict::keep)
    note_published_assets(job, repository, state, version, published);
}

std::unique_ptr<Destination> open_github(const Assignment& job, const WheelSet& set) {
  const PublishRequest& request = job.request;
  const bool is_part = job.release.is_narrowed;
  const GitHubOptions options{request.policy.tag, request.create, !is_part && set.missing.empty(),
                              is_part ? "" : request.selection.images};
  return std::make_unique<GitHubDestination>(job.release.project,
                                             repository_for(request, job.release.project), options);
}

}  // namespace

github::Repository repository_for(const PublishRequest& request, const model::Project& project) {
  github::ApiSettings settings = github::settings_from_environment();
  settings.max_wait_minutes = request.max_wait_minutes;
  return {repository_name(project, request.repository), settings};
}

const DestinationKind github_releases = {
    model::PublishTo::github, preflight_github, open_github,
    [](const Assignment& job, Audit& audit) { audit = audit_github(job, job.request.version); },
    survey_github};

}  // namespace tebuild::publish
