#include "tebuild/publish/commands.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/base/log.hpp"
#include "tebuild/matrix/expansion.hpp"
#include "tebuild/publish/backfill.hpp"
#include "tebuild/publish/destinations.hpp"
#include "tebuild/publish/github/checks.hpp"
#include "tebuild/publish/github/records.hpp"
#include "tebuild/publish/gpu_tests.hpp"

namespace tebuild::publish {
namespace {

using model::PublishTo;

bool is_chosen(PublishTo place, const PublishRequest& request) { return request.to.value_or(place) == place; }

/// It has no targets if --to names another destination.
Assignment assignment_for(PublishTo place, const matrix::ReleaseMatrix& release,
                          const PublishRequest& request) {
  Assignment job{request, release};
  if (is_chosen(place, request)) job.targets = going_to(place, release);
  if (job.targets.empty() && request.to == place) {
    throw Error(fmt::format("no selected wheel goes to {}", place),
                fmt::format("add {} to a wheel's `publish_to`", place));
  }
  return job;
}

}  // namespace

std::vector<model::Target> going_to(PublishTo place, const matrix::ReleaseMatrix& release) {
  std::vector<model::Target> targets = promised_targets(release);
  std::erase_if(targets, [&](const model::Target& target) { return !target.recipe->goes_to(place); });
  return targets;
}

std::string release_images(const PublishRequest& request) {
  matrix::Selection selection = request.selection;
  if (!selection.images.empty() && selection.images != matrix::available_images) return selection.images;
  // A rolling release records the images of the last night, which do not bind the next.
  const bool may_use_record = std::exchange(selection.images, "").empty() && !selection.nightly &&
                              is_chosen(PublishTo::github, request);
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
  if (!request.selection.missing.empty()) return Backfill(request).preflight();
  const matrix::ReleaseMatrix release = matrix::load_release(request.file, request.selection);
  Preflight found{.version = preflight(release, request.policy.tag, request.version)};
  PublishedFiles published;
  for (const DestinationKind* kind : destination_kinds) {
    if (const Assignment job = assignment_for(kind->name, release, request); !job.targets.empty())
      kind->preflight(job, found.version, published);
  }
  if (request.policy.on_conflict == OnConflict::keep) found.published = published.argument(release);
  return found;
}

PublishResult publish_release(const PublishRequest& request, const ShowTable& show) {
  if (!request.selection.missing.empty()) return Backfill(request).add_to_release(show);
  const matrix::ReleaseMatrix release = matrix::load_release(request.file, request.selection);
  if (request.to) assignment_for(*request.to, release, request);  // refuses one that gets nothing
  const WheelSet set = read_wheel_set(release, request.set);
  std::vector<std::unique_ptr<Destination>> opened;
  std::vector<Destination*> destinations;
  for (const DestinationKind* kind : destination_kinds) {
    const Assignment job = assignment_for(kind->name, release, request);
    const auto goes_there = [&](const BuiltWheel& each) { return each.target.recipe->goes_to(kind->name); };
    if (!job.targets.empty() ||
        (is_chosen(kind->name, request) && std::ranges::any_of(set.wheels, goes_there)))
      destinations.push_back(opened.emplace_back(kind->open(job, set)).get());
  }
  const bool has_release = !going_to(PublishTo::github, release).empty();
  for (const BuiltWheel& built : set.wheels) {
    if (!has_release && !built.manifest.debug_symbols.file.empty())
      log::warning("{} is not published, since no wheel goes to a GitHub release",
                   built.manifest.debug_symbols.file);
  }
  publish(release, set, destinations, request.policy, show);
  PublishResult result{.gpus = gpu_table(set)};
  for (const Destination* destination : destinations) destination->report(result);
  return result;
}

Audit audit_release(const PublishRequest& request) {
  matrix::Selection selection = request.selection;
  selection.published.clear();
  const matrix::ReleaseMatrix release = matrix::load_release(request.file, selection);
  Audit audit;
  for (const DestinationKind* kind : destination_kinds) {
    if (const Assignment job = assignment_for(kind->name, release, request); !job.targets.empty())
      kind->audit(job, audit);
  }
  append(audit.findings, check_cores_on_index(release, audit.version, request.index_url));
  if (!selection.missing.empty()) accept_gaps(audit.findings);
  return audit;
}

}  // namespace tebuild::publish
