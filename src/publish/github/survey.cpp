#include <algorithm>
#include <memory>

#include "tebuild/model/names.hpp"
#include "tebuild/publish/github/checks.hpp"
#include "tebuild/publish/github/records.hpp"
#include "tebuild/publish/github/release_state.hpp"
#include "tebuild/publish/published_name.hpp"
#include "tebuild/publish/release_tag.hpp"

namespace tebuild::publish {
namespace {

/// Patterns for the names that a target's asset may have. Only its build can tell a wheel's manylinux level,
/// and the name of a package that the release file does not state.
Strings asset_patterns(const model::Project& project, const model::Target& target, const std::string& version,
                       const ReleaseRecords& records) {
  model::Variables values = model::placeholders(project, target);
  values["version"] = version;
  for (const auto& [name, build] : records.manifests) {
    if (build.wheel == target.recipe->name && target.recipe->package.empty())
      values["package"] = build.package;
  }
  if (values["package"].empty()) values["package"] = "*";
  Strings patterns = {lowercase(model::asset_name(target, values))};
  if (target.is_companion()) return patterns;
  const std::string arch = name_of(target.arch().value_or(model::Arch::x86_64));
  for (const char* system : {"linux_", "manylinux*_"}) {
    values["platform_tag"] = system + arch;
    patterns.push_back(lowercase(model::asset_name(target, values)));
  }
  return patterns;
}

/// The asset that the release records for the target, or else one that has its name.
const github::Asset* asset_of(const model::Project& project, const model::Target& target,
                              const std::string& version, const ReleaseState& state,
                              const ReleaseRecords& records) {
  for (const auto& [name, build] : records.manifests) {
    if (build.id != target.id || !is_same_version(build.version, version)) continue;
    if (const github::Asset* asset = github::find_asset(state.assets, name); asset->whole) return asset;
  }
  const Strings patterns = asset_patterns(project, target, version, records);
  const auto found = std::ranges::find_if(state.assets, [&](const github::Asset& asset) {
    return asset.whole && matches_any(patterns, lowercase(asset.name));
  });
  return found == state.assets.end() ? nullptr : &*found;
}

/// The installable name of an asset that no manifest describes.
std::string file_name_of(const model::Project& project, model::Target target, const std::string& version,
                         const std::string& asset) {
  if (target.recipe->asset.empty()) return asset;
  model::Recipe recipe = *target.recipe;
  recipe.asset = {};
  target.recipe = std::make_shared<const model::Recipe>(std::move(recipe));
  return published_name(project, target, version);
}

}  // namespace

void survey_github(const Assignment& job, const std::string& version, Holdings& holdings) {
  const model::Project& project = job.release.project;
  const std::string& tag = job.request.policy.tag;
  const auto repository = std::make_shared<github::Repository>(repository_for(job.request, project));
  // A tag without a release lacks everything. Any other name is a mistake.
  ReleaseState state{.label = release_label(*repository, tag), .release = repository->find_release(tag)};
  if (!state.release && !repository->commit_of_tag(tag)) state = read_release_state(*repository, tag, false);
  if (state.release) state.assets = repository->assets(*state.release);
  const ReleaseRecords records = read_records(*repository, state.assets);
  holdings.forwarded = records.on_pypi;
  for (const model::Target& target : job.targets) {
    Holding& holding = holdings.at[model::PublishTo::github][target.id];
    if (state.release && state.release->immutable) holding.closed = state.label + " is an immutable release";
    const github::Asset* asset = asset_of(project, target, version, state, records);
    if (asset == nullptr) continue;
    PublishedCopy& copy = holding.copy.emplace(PublishedCopy{
        .file = file_name_of(project, target, version, asset->name),
        .url = asset->download_url,
        .sha256 = asset->sha256.empty() ? value_or_empty(records.checksums, asset->name) : asset->sha256,
        .download = [repository, wanted = *asset](const fs::path& path) {
          repository->download(wanted, path);
        }});
    const auto build = records.manifests.find(asset->name);
    if (build == records.manifests.end() || build->second.sha256 != copy.sha256) continue;
    copy.build = build->second;
    copy.file = build->second.file;
  }
}

}  // namespace tebuild::publish
