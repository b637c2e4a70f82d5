#include "tebuild/publish/commands.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "tebuild/matrix/expansion.hpp"
#include "tebuild/packaging/requirement.hpp"
#include "tebuild/publish/core_index.hpp"
#include "tebuild/publish/findings.hpp"
#include "tebuild/publish/github/checks.hpp"
#include "tebuild/publish/github/github_destination.hpp"
#include "tebuild/publish/preflight.hpp"
#include "tebuild/publish/published_files.hpp"
#include "tebuild/publish/pypi/checks.hpp"
#include "tebuild/publish/pypi/pypi_destination.hpp"
#include "tebuild/publish/release_tag.hpp"

namespace tebuild::publish {
namespace {

using model::PublishTo;
using Targets = std::vector<model::Target>;

Targets going_to(PublishTo place, const matrix::ReleaseMatrix& release) {
  Targets targets = promised_targets(release);
  std::erase_if(targets, [&](const model::Target& target) { return !target.recipe->goes_to(place); });
  return targets;
}

bool is_chosen(PublishTo place, const PublishRequest& request) { return request.to.value_or(place) == place; }

/// None if --to names another destination.
Targets chosen_for(PublishTo place, const matrix::ReleaseMatrix& release, const PublishRequest& request) {
  Targets targets = is_chosen(place, request) ? going_to(place, release) : Targets();
  if (targets.empty() && request.to == place) {
    throw Error(ExitCode::failed, fmt::format("no selected wheel goes to {}", place),
                fmt::format("add {} to a wheel's `publish_to`", place));
  }
  return targets;
}

github::Repository repository_for(const PublishRequest& request, const model::Project& project) {
  github::ApiSettings settings = github::settings_from_environment();
  settings.max_wait_minutes = request.max_wait_minutes;
  return {repository_name(project, request.repository), settings};
}

bool is_narrowed(const matrix::Selection& selection) {
  const auto changes_nothing = [](const std::string& assignment) { return assignment.ends_with('='); };
  return !selection.wheels.empty() || !selection.ids.empty() || !selection.only.empty() ||
         !std::ranges::all_of(selection.set, changes_nothing);
}

/// An axis may be empty until --set fills it, so the file by itself may have no rows.
matrix::ReleaseMatrix as_written(const PublishRequest& request) {
  const auto expansion = std::make_shared<const matrix::Expansion>(
      matrix::expand_leniently(request.file, config::read_release_bytes(request.file), {}));
  return {request.file, expansion->file->project, {}, expansion->targets(), {}, expansion};
}

void require_installer_assets(const matrix::ReleaseMatrix& whole, const PublishRequest& request,
                              const BuiltWheel& sdist) {
  Targets downloaded = going_to(PublishTo::github, whole);
  std::erase_if(downloaded, [&](const model::Target& target) {
    return target.is_companion() ||
           (!target.recipe->package.empty() && packaging::normalize_name(package_of(whole.project, target)) !=
                                                   packaging::normalize_name(sdist.manifest.package));
  });
  if (downloaded.empty()) return;
  github::Repository repository = repository_for(request, whole.project);
  Diagnostics findings =
      audit_github(whole, repository, {request.policy.tag, sdist.manifest.version, downloaded}).findings;
  if (!has_errors(findings)) return;
  findings.push_back(
      finding(Severity::error, sdist.file.string(), "assets-first",
              "its installer downloads release assets, so nothing goes to PyPI before they are there",
              "run `tebuild publish --to github` first, with --create for a draft"));
  stop_on_errors(findings);
}

}  // namespace

std::string release_images(const PublishRequest& request) {
  matrix::Selection selection = request.selection;
  if (!selection.images.empty() && selection.images != matrix::available_images) return selection.images;
  const bool may_use_record =
      std::exchange(selection.images, "").empty() && is_chosen(PublishTo::github, request);
  matrix::Expansion expansion = matrix::expand_file(request.file, selection);
  if (matrix::selected_monthly_images(expansion).empty()) return {};
  if (may_use_record) {
    github::Repository repository = repository_for(request, expansion.file->project);
    if (const auto release = repository.find_release(request.policy.tag)) {
      if (std::string images = read_records(repository, repository.assets(*release)).images; !images.empty())
        return images;
    }
  }
  matrix::keep_monthly_images(expansion, matrix::available_images);
  return matrix::images_argument(matrix::selected_monthly_images(expansion));
}

Preflight preflight_release(const PublishRequest& request) {
  const matrix::ReleaseMatrix release = matrix::load_release(request.file, request.selection);
  const std::string& tag = request.policy.tag;
  Preflight found{.version = preflight(release, tag, request.version)};
  PublishedFiles published;
  if (const Targets targets = chosen_for(PublishTo::pypi, release, request); !targets.empty()) {
    require_pypi_rules(release, targets, found.version);
    PackageIndex index(release.expansion->file->pypi, request.index_url);
    preflight_pypi(as_written(request), index, targets, found.version);
    published.look_on_pypi(release.project, index, targets, found.version);
  }
  if (const Targets targets = chosen_for(PublishTo::github, release, request); !targets.empty()) {
    github::Repository repository = repository_for(request, release.project);
    const ReleaseState state =
        preflight_github(release.project, repository, {tag, found.version, targets}, request.create);
    if (request.policy.on_conflict == OnConflict::keep)
      published.look_on_github(release.project, repository, state, targets, found.version);
  }
  if (request.policy.on_conflict == OnConflict::keep) found.published = published.argument(release);
  return found;
}

PublishResult publish_release(const PublishRequest& request, const ShowTable& show) {
  const matrix::Selection& selection = request.selection;
  const matrix::ReleaseMatrix release = matrix::load_release(request.file, selection);
  const bool has_github_targets = !chosen_for(PublishTo::github, release, request).empty();
  const bool has_pypi_targets = !chosen_for(PublishTo::pypi, release, request).empty();
  const WheelSet set = read_wheel_set(release, request.set);
  const auto goes_to_github = [](const BuiltWheel& each) {
    return each.target.recipe->goes_to(PublishTo::github);
  };

  // GitHub comes first: an sdist's installer downloads from it, and its uploads can be undone.
  std::vector<Destination*> destinations;
  std::optional<github::Repository> repository;
  std::optional<GitHubDestination> github;
  if (has_github_targets ||
      (is_chosen(PublishTo::github, request) && std::ranges::any_of(set.wheels, goes_to_github))) {
    const GitHubOptions options{request.policy.tag, request.create,
                                !is_narrowed(selection) && set.missing.empty(),
                                is_narrowed(selection) ? "" : selection.images};
    repository.emplace(repository_for(request, release.project));
    destinations.push_back(&github.emplace(release.project, *repository, options));
  }
  std::optional<PackageIndex> index;
  std::optional<PypiDestination> pypi;
  if (has_pypi_targets) {
    const config::PypiSection& section = release.expansion->file->pypi;
    matrix::Selection everything = selection;
    everything.wheels = everything.only = everything.ids = {};
    const matrix::ReleaseMatrix whole = matrix::load_release(request.file, everything);
    const PypiOptions options{
        section.file_limit, going_to(PublishTo::pypi, whole), as_written(request), request.stage,
        [whole, &request](const BuiltWheel& sdist) { require_installer_assets(whole, request, sdist); }};
    destinations.push_back(
        &pypi.emplace(release.project, index.emplace(section, request.index_url), options));
  }
  publish(release, set, destinations, request.policy, show);
  PublishResult result{.stages = pypi ? pypi->stages() : 0};
  if (github) result.checksums = github->own_checksums();
  return result;
}

Audit audit_release(const PublishRequest& request) {
  matrix::Selection selection = request.selection;
  selection.published.clear();
  const matrix::ReleaseMatrix release = matrix::load_release(request.file, selection);
  const std::string& tag = request.policy.tag;
  Audit audit;
  if (const Targets targets = chosen_for(PublishTo::github, release, request); !targets.empty()) {
    github::Repository repository = repository_for(request, release.project);
    audit = audit_github(release, repository, {tag, request.version, targets});
  } else {
    audit.version =
        request.version.empty() ? version_of_release(release.project, tag).version : request.version;
    require_tag(release.project, tag, audit.version, "--project-version or the source");
  }
  if (const Targets targets = chosen_for(PublishTo::pypi, release, request); !targets.empty()) {
    PackageIndex index(release.expansion->file->pypi, request.index_url);
    audit_pypi(release, index, targets, audit);
  }
  for (Diagnostic& each : check_cores_on_index(release, audit.version, request.index_url))
    audit.findings.push_back(std::move(each));
  return audit;
}

}  // namespace tebuild::publish
