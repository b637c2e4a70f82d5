#include "tebuild/publish/publish.hpp"

#include "tebuild/base/log.hpp"
#include "tebuild/publish/findings.hpp"
#include "tebuild/publish/one_commit.hpp"
#include "tebuild/publish/release_tag.hpp"

namespace tebuild::publish {
namespace {

/// Notes the files that will stand beside the set: not those that it replaces or equals.
void note_what_stays(const PublishPlan& plan, Inventory inventory, PublishedBuilds& published) {
  for (const Transfer& transfer : plan) {
    if (transfer.disposition != Disposition::keep) inventory.manifests.erase(transfer.name);
    if (transfer.sends()) published.new_hashes[transfer.wheel->target.id] = transfer.wheel->manifest.sha256;
  }
  for (auto& [name, manifest] : inventory.manifests) published.manifests.push_back(std::move(manifest));
  if (!inventory.tag_commit.empty()) published.tag_commit = inventory.tag_commit;
}

/// A forwarded manifest counts only if its file did arrive.
void adopt_forwarded(const Placements& placements, std::map<std::string, model::Manifest>& forwarded,
                     Inventory& inventory) {
  for (const Placement& placement : placements) {
    auto known = forwarded.extract(placement.name);
    if (known && known.mapped().sha256 == value_or_empty(inventory.sha256, placement.name))
      inventory.manifests.insert(std::move(known));
  }
}

}  // namespace

void publish(const matrix::ReleaseMatrix& release, const WheelSet& set,
             const std::vector<Destination*>& destinations, const PublishPolicy& policy,
             const ShowTable& show) {
  if (!policy.tag.empty()) require_tag(release.project, policy.tag, set.version(), "the wheels");
  for (const Destination* destination : destinations) stop_on_errors(destination->refusals(set));
  verify_wheel_set(release, set, policy.mismatch());
  deliver(release, set, destinations, policy, show);
}

void deliver(const matrix::ReleaseMatrix& release, const WheelSet& set,
             const std::vector<Destination*>& destinations, const PublishPolicy& policy,
             const ShowTable& show) {
  Diagnostics findings;
  PublishedBuilds published;
  std::vector<PublishPlan> plans;
  std::map<std::string, model::Manifest> forwarded;
  for (Destination* destination : destinations) {
    const Placements placements = destination->place(set);
    Inventory inventory = destination->read(placements);
    adopt_forwarded(placements, forwarded, inventory);
    forwarded.merge(inventory.forwarded);
    plans.push_back(plan_transfers(*destination, placements, inventory, policy.on_conflict, findings));
    for (std::size_t i = 0; i + 1 < plans.size(); ++i) destinations[i]->record(plans.back());
    note_what_stays(plans.back(), inventory, published);
  }
  for (auto& [name, manifest] : forwarded) published.manifests.push_back(std::move(manifest));
  append(findings, check_one_commit(release, set, policy.tag, published, policy.mismatch()));
  stop_on_errors(findings);
  std::vector<Table> previews;
  for (std::size_t i = 0; i < destinations.size(); ++i)
    previews.push_back(destinations[i]->prepare(plans[i]));
  for (std::size_t i = 0; i < destinations.size(); ++i) {
    Destination& destination = *destinations[i];
    if (policy.dry_run) log::info("dry run: nothing is written to {}", destination.label());
    show(destination, policy.dry_run ? previews[i] : destination.write(plans[i]));
  }
}

}  // namespace tebuild::publish
