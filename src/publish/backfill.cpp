#include "tebuild/publish/backfill.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "tebuild/base/log.hpp"
#include "tebuild/matrix/expansion.hpp"
#include "tebuild/publish/as_asked.hpp"
#include "tebuild/publish/findings.hpp"
#include "tebuild/publish/github/checks.hpp"
#include "tebuild/publish/planned_version.hpp"
#include "tebuild/publish/published_wheels.hpp"
#include "tebuild/publish/release_tag.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/url.hpp"

namespace tebuild::publish {
namespace {

/// A file may list several versions of an outside source, on an axis of its own.
bool is_of_other_version(const model::Project& project, const model::Target& target,
                         const std::string& version) {
  const std::string* own = target.values.find("version");
  const model::Template source = target.recipe->source.empty() ? project.source : target.recipe->source;
  return own != nullptr && contains(source.placeholders(), "version") && !is_same_version(*own, version);
}

bool is_installed_by_others(const model::Target& target) {
  return target.is_core() || target.recipe->kind == model::WheelKind::pure;
}

}  // namespace

Backfill::Backfill(PublishRequest request, Caller caller) : request_(std::move(request)) {
  if (!request_.set.keep.empty()) {
    throw Error(ExitCode::usage, "--keep needs a whole new version, and a backfill only adds to an old one",
                "leave --keep out");
  }
  matrix::Selection& chosen = request_.selection;
  const std::string tag = request_.policy.tag = chosen.missing;
  request_.policy.on_conflict = OnConflict::keep;
  if (request_.repository.empty()) request_.repository = chosen.repository;
  chosen.published.clear();
  chosen.version = [tag, otherwise = chosen.version](const model::Project& project) {
    const std::string tagged = tagged_version(project, tag);
    return tagged.empty() && otherwise ? otherwise(project) : tagged;
  };
  chosen.images = release_images(request_);
  asked_ = matrix::load_release(request_.file, chosen);
  if (!asked_.targets.empty()) promised_targets(asked_);  // refuses a file that publishes nothing
  version_ = version_in_tag(asked_.project, tag);
  if (!request_.version.empty())
    require_tag(asked_.project, tag, version_ = request_.version, "the command line");
  if (version_.empty()) version_ = version_of_release(asked_.project, tag).version;
  const config::ReleaseFile& file = *asked_.expansion->file;
  if (file.workflow.deploy_index || caller == Caller::person) index_url_ = sys::as_folder_url(file.index.url);

  // Whether a core is to be built depends on rows that --wheel and --id leave out.
  matrix::Selection wider = chosen;
  wider.wheels = wider.ids = {};
  survey(chosen.wheels.empty() && chosen.ids.empty() ? asked_ : matrix::load_release(request_.file, wider));
  choose_rows(caller);
  report();
}

void Backfill::survey(const matrix::ReleaseMatrix& whole) {
  std::set<std::string> asked;
  for (const model::Target& target : asked_.targets) asked.insert(target.id);
  std::set<std::string> wanted = asked;
  for (const model::Target& target : whole.targets) wanted.insert(target.id);
  wanted = matrix::with_needs(whole, wanted);
  for (const model::Target& target : whole.universe) {
    if (!wanted.contains(target.id) || !target.recipe) continue;
    positions_[target.id] = rows_.size();
    rows_.push_back({.target = target, .is_asked_for = asked.contains(target.id)});
  }
  for (const DestinationKind* kind : destination_kinds) {
    Assignment job{request_, whole};
    for (const Row& row : rows_) {
      const model::Recipe& recipe = *row.target.recipe;
      if (recipe.prebuilt.empty() && recipe.goes_to(kind->name) &&
          !is_of_other_version(whole.project, row.target, version_))
        job.targets.push_back(row.target);
    }
    if (job.targets.empty()) continue;
    kind->survey(job, version_, holdings_);
    for (const auto& [id, holding] : holdings_.at[kind->name]) {
      Row& row = rows_[positions_.at(id)];
      if (holding.copy) {
        row.held.emplace_back(name_of(kind->name));
        if (!row.copy) row.copy = holding.copy;
      } else if (holding.closed.empty()) {
        row.open.emplace_back(name_of(kind->name));
      } else {
        row.closed.push_back(holding.closed);
      }
    }
  }
}

void Backfill::choose_rows(Caller caller) {
  for (Row& row : rows_) {
    if (row.copy || (row.open.empty() && row.closed.empty())) continue;
    if (const IndexEntry* entry = row.open.empty() ? in_index(row) : nullptr) {
      row.copy = PublishedCopy{entry->file, entry->address_at(index_url_), entry->sha256};
      continue;
    }
    for (const std::string& id : index_url_.empty() ? row.target.needs : Strings()) {
      const Row* need = find(id);
      if (need == nullptr || need->copy || !need->open.empty() || need->closed.empty()) continue;
      row.open.clear();
      row.closed = {fmt::format("nobody could install it without {}, and {}", id, need->closed.front())};
    }
    row.is_to_build = !row.open.empty() || !index_url_.empty() || caller == Caller::person;
  }
  // A core that is published nowhere is built for the rows that need it.
  for (auto row = rows_.rbegin(); row != rows_.rend(); ++row) {
    for (const std::string& id : row->is_to_build ? row->target.needs : Strings()) {
      Row& need = rows_[positions_.at(id)];
      if (need.target.is_core() && need.target.recipe->publish_to.empty()) need.is_to_build = true;
    }
  }
}

void Backfill::report() const {
  const std::string& tag = request_.policy.tag;
  std::map<std::string, Strings> refused;  // by the reason
  std::set<std::string> needed;
  for (const Row& row : rows_) {
    if (!row.is_asked_for || row.copy) continue;
    needed.insert(row.target.needs.begin(), row.target.needs.end());
    const std::string others = !row.open.empty()     ? "only to " + join(row.open, " and ")
                               : !index_url_.empty() ? "only to the index"
                                                     : "only to a pip index, and the release file names none";
    if (!row.closed.empty())
      refused[join(row.closed, "; ") + ". These can go " + others].push_back(row.target.id);
  }
  Diagnostics findings;
  for (const auto& [reason, ids] : refused)
    findings.push_back(
        finding(Severity::warning, "", "closed-destination", reason + ": " + first_few(ids, 8)));
  for (const Row& row : rows_) {
    if (!row.copy || !row.copy->build || !(row.is_asked_for || needed.contains(row.target.id))) continue;
    Diagnostics differences;
    is_published_as_asked(asked_, row.target, *row.copy->build, tag, differences);
    for (const Diagnostic& each : differences) {
      if (each.severity == Severity::error)
        findings.push_back(finding(Severity::warning, tag, each.rule, each.message + "; it stays as it is"));
    }
  }
  stop_on_errors(findings);
  const auto lacked =
      std::ranges::count_if(rows_, [](const Row& row) { return row.is_asked_for && row.is_to_build; });
  log::info("{} has {} to add", printable(tag), counted(static_cast<std::size_t>(lacked), "file"));
}

const Backfill::Row* Backfill::find(const std::string& id) const {
  return positions_.contains(id) ? &rows_[positions_.at(id)] : nullptr;
}

const IndexEntry* Backfill::in_index(const Row& row) {
  if (!catalog_) catalog_ = index_url_.empty() ? Catalog() : served_catalog(index_url_);
  const auto found = std::ranges::find_if(*catalog_, [&](const IndexEntry& entry) {
    return (row.copy && entry.sha256 == row.copy->sha256) ||
           (entry.id == row.target.id && is_same_version(entry.version, version_));
  });
  return found == catalog_->end() ? nullptr : &*found;
}

/// An index lists cores and companions beside the wheels that need them. A file without a manifest is not
/// known to be what its name says.
bool Backfill::is_missing_from_index(const Row& row) {
  const auto needs_it = [&](const model::Target& other) { return contains(other.needs, row.target.id); };
  if (!row.is_asked_for || !row.copy || !row.copy->build || row.target.is_companion() ||
      (row.target.is_core() && std::ranges::any_of(asked_.universe, needs_it)))
    return false;
  const bool is_linked =
      !asked_.expansion->file->index.link_assets || contains(row.held, name_of(model::PublishTo::github));
  return is_linked && in_index(row) == nullptr;
}

bool Backfill::has_work() {
  return std::ranges::any_of(rows_, [&](const Row& row) {
    return (row.is_asked_for && (row.is_to_build || !row.open.empty())) ||
           (!index_url_.empty() && is_missing_from_index(row));
  });
}

matrix::Selection Backfill::selection() const {
  matrix::Selection narrowed = request_.selection;
  narrowed.allow_empty = true;
  for (const Row& row : rows_) {
    if (row.is_to_build) continue;
    narrowed.present[row.target.id] = row.copy && is_installed_by_others(row.target) ? row.copy->url : "";
  }
  return narrowed;
}

model::Target Backfill::as_published(const Row& row) const {
  model::Target target = row.target;
  model::Recipe recipe = *target.recipe;
  recipe.prebuilt = row.copy->url;
  target.recipe = std::make_shared<const model::Recipe>(std::move(recipe));
  const std::string sm = row.copy->build ? value_or_empty(row.copy->build->row, "sm") : "";
  if (sm.empty()) {
    target.values.erase("sm");
  } else {
    target.values.set("sm", sm);
  }
  return target;
}

matrix::ReleaseMatrix Backfill::load(const fs::path& downloads) const {
  matrix::ReleaseMatrix release = matrix::load_release(request_.file, selection());
  std::set<std::string> needed;
  for (const model::Target& target : release.targets) {
    needed.insert(target.needs.begin(), target.needs.end());
    // An sdist is proven against the cores of one of its rows.
    for (const model::Target& user :
         target.recipe->kind == model::WheelKind::sdist ? release.universe : std::vector<model::Target>())
      needed.insert(user.needs.begin(), user.needs.end());
  }
  needed = matrix::with_needs(release, needed);
  for (model::Target& target : release.universe) {
    const Row* row = needed.contains(target.id) ? find(target.id) : nullptr;
    if (row == nullptr || !row->copy || !is_installed_by_others(target)) continue;
    target = as_published(*row);
    if (downloads.empty()) continue;
    model::Recipe recipe = *target.recipe;
    recipe.prebuilt = fs::absolute(fetch_copy(*row->copy, downloads)).string();
    target.recipe = std::make_shared<const model::Recipe>(std::move(recipe));
  }
  return release;
}

Preflight Backfill::preflight() const {
  PublishedFiles unused;
  for (const DestinationKind* kind : destination_kinds) {
    Assignment job{request_, asked_};
    for (const Row& row : rows_) {
      if (row.is_asked_for && contains(row.open, name_of(kind->name))) job.targets.push_back(row.target);
    }
    if (!job.targets.empty() && request_.to.value_or(kind->name) == kind->name)
      kind->preflight(job, version_, unused);
  }
  return {.version = version_};
}

Strings releases_to_backfill(PublishRequest request) {
  request.repository = request.selection.repository;
  request.selection.allow_empty = true;
  const matrix::ReleaseMatrix release = matrix::load_release(request.file, request.selection);
  const auto count = static_cast<std::size_t>(release.expansion->file->workflow.backfill);
  if (count == 0) {
    throw Error(request.file + " does not say how many releases to keep complete",
                "set `workflow.backfill`, or name one release with --missing");
  }
  Strings releases = final_releases(request, release.project);
  releases.resize(std::min(releases.size(), count));
  Strings tags;
  for (const std::string& tag : releases) {
    request.selection.missing = tag;
    if (Backfill(request, Backfill::Caller::workflow).has_work()) tags.push_back(tag);
  }
  return tags;
}

void accept_gaps(Diagnostics& findings) {
  for (Diagnostic& each : findings) {
    if (each.severity == Severity::error &&
        contains(Strings{"missing-asset", "yanked-file", "fewer-gpus", "other-row"}, each.rule))
      each.severity = Severity::warning;
  }
}

}  // namespace tebuild::publish
