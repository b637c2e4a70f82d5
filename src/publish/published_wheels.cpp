#include "tebuild/publish/published_wheels.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/base/log.hpp"
#include "tebuild/packaging/version.hpp"
#include "tebuild/publish/destinations.hpp"
#include "tebuild/publish/github/checks.hpp"
#include "tebuild/publish/index/catalog.hpp"
#include "tebuild/publish/nightly.hpp"
#include "tebuild/publish/planned_version.hpp"
#include "tebuild/publish/published_name.hpp"
#include "tebuild/publish/release_tag.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/url.hpp"

namespace tebuild::publish {
namespace {

matrix::ReleaseMatrix load_for_version(PublishRequest& request, const std::string& version) {
  request.selection.version = [version](const model::Project&) { return version; };
  request.selection.published.clear();
  return matrix::load_release(request.file, request.selection);
}

/// pip takes a pre-release only where there is no final one.
std::string version_that_pip_takes(const Catalog& catalog) {
  std::optional<std::pair<bool, packaging::Version>> best;
  std::string text;
  for (const IndexEntry& entry : catalog) {
    const auto version = packaging::parse_version(entry.version);
    if (!version || entry.id.empty() || (best && std::pair(!version->is_prerelease(), *version) <= *best))
      continue;
    best = {!version->is_prerelease(), *version};
    text = entry.version;
  }
  return text;
}

}  // namespace

fs::path fetch_copy(const PublishedCopy& copy, const fs::path& folder) {
  // The copy of a dependable address is kept, as a `prebuilt` of an exact version is.
  fs::path file = folder / model::short_digest_of(copy.url + copy.sha256) / fs::path(copy.file).filename();
  if (!copy.sha256.empty() && fs::exists(file) && sys::sha256_of_file(file) == copy.sha256) return file;
  log::info("fetching the published {}", printable(copy.file));
  if (!copy.download) {
    download_file(copy.url, file, copy.sha256);
    return file;
  }
  fs::create_directories(file.parent_path());
  copy.download(file);
  if (copy.sha256.empty() || sys::sha256_of_file(file) == copy.sha256) return file;
  fs::remove(file);
  throw Error(ExitCode::environment,
              printable(copy.file) + " arrived with another SHA-256 than the release has for it",
              "run the same command again");
}

model::Manifest manifest_of(const PublishedCopy& copy, const fs::path& file, const model::Target& target,
                            const model::Project& project, const std::string& version) {
  if (copy.build) return *copy.build;
  const std::string& name = copy.file;
  return {.id = target.id,
          .wheel = target.recipe->name,
          .package = name.substr(0, name.ends_with(".whl") ? name.find('-') : name.rfind('-')),
          .version = version,
          .file = name,
          .asset = target.recipe->asset.empty() ? name : published_name(project, target, version),
          .sha256 = sys::sha256_of_file(file),
          .size = fs::file_size(file)};
}

Strings final_releases(const std::vector<github::Release>& all, const VersionOfTag& version_of) {
  std::multimap<packaging::Version, std::string, std::greater<>> releases;
  for (const github::Release& each : all) {
    const auto version = packaging::parse_version(version_of(each.tag));
    if (version && !version->is_prerelease() && !each.draft && !each.prerelease)
      releases.emplace(*version, each.tag);
  }
  Strings tags;
  for (const auto& [version, tag] : releases) tags.push_back(tag);
  return tags;
}

Strings final_releases(const PublishRequest& request, const model::Project& project) {
  return final_releases(repository_for(request, project).releases(),
                        [&](const std::string& tag) { return tagged_version(project, tag); });
}

std::pair<fs::path, model::Manifest> PublishedWheels::fetch(const model::Target& target,
                                                            const fs::path& downloads) const {
  const PublishedCopy& copy = copies.at(target.id);
  const fs::path file = fetch_copy(copy, downloads);
  return {file, manifest_of(copy, file, target, release.project, version)};
}

PublishedWheels wheels_of_release(PublishRequest request, std::string tag) {
  const model::Project project = matrix::load_release(request.file, request.selection).project;
  if (tag == "latest") {
    const Strings tags = final_releases(request, project);
    if (tags.empty()) throw Error("the repository has no final release", "name a tag instead of `latest`");
    tag = tags.front();
  }
  request.policy.tag = tag;
  PublishedWheels found{.place = "the release " + printable(tag), .tag = tag};
  const std::vector<model::Manifest> rolling =
      has_version_in_tag(project) ? std::vector<model::Manifest>() : newest_builds(request);
  found.version = rolling.empty() ? version_of_release(project, tag).version : rolling.front().version;
  request.selection.images = release_images(request);
  found.release = load_for_version(request, found.version);
  Holdings holdings;
  for (const DestinationKind* kind : destination_kinds) {
    Assignment job{request, found.release};
    std::ranges::copy_if(
        found.release.universe, std::back_inserter(job.targets), [&](const model::Target& each) {
          return each.recipe && each.recipe->prebuilt.empty() && each.recipe->goes_to(kind->name);
        });
    if (!job.targets.empty()) kind->survey(job, found.version, holdings);
    for (const auto& [id, holding] : holdings.at[kind->name]) {
      if (holding.copy) found.copies.emplace(id, *holding.copy);
    }
  }
  return found;
}

PublishedWheels wheels_of_index(PublishRequest request, const std::string& url) {
  const std::string site = sys::as_folder_url(url);
  const Catalog catalog = served_catalog(site);
  PublishedWheels found{.place = "the index " + printable(sys::without_credentials(site)),
                        .version = version_that_pip_takes(catalog)};
  if (found.version.empty()) {
    throw Error(
        found.place + (catalog.empty() ? " has no catalog" : " does not say which row each wheel is for"),
        "give the top of a site that this tebuild's `index` wrote, or use --release");
  }
  found.release = load_for_version(request, found.version);
  found.tag = tag_for(found.release.project, found.version);
  for (const IndexEntry& entry : catalog) {
    if (!is_same_version(entry.version, found.version)) continue;
    found.copies.emplace(entry.id, PublishedCopy{entry.file, entry.address_at(site), entry.sha256});
  }
  return found;
}

}  // namespace tebuild::publish
