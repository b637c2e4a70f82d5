#include "tebuild/publish/github/github_destination.hpp"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "tebuild/base/log.hpp"
#include "tebuild/base/sha256.hpp"
#include "tebuild/packaging/version.hpp"
#include "tebuild/publish/findings.hpp"
#include "tebuild/publish/old_versions.hpp"
#include "tebuild/publish/plan.hpp"
#include "tebuild/publish/published_wheels.hpp"
#include "tebuild/publish/release_tag.hpp"

namespace tebuild::publish {
namespace {

/// One line that a terminal redraws, or a line now and then in a log.
sys::UploadProgress progress_of(const github::Upload& file) {
  using Clock = std::chrono::steady_clock;
  if (!log::shows(log::Level::info)) return {};
  const bool terminal = isatty(STDERR_FILENO) != 0;
  const std::chrono::milliseconds interval(terminal ? 200 : 10000);
  return [size = file.size, terminal, interval, shown = Clock::now()](std::uint64_t sent) mutable {
    if (Clock::now() - shown < interval) return;
    shown = Clock::now();
    const std::string line = fmt::format("  {:3}%  {} of {}", sent * 100 / std::max<std::uint64_t>(size, 1),
                                         human_size(sent), human_size(size));
    // The cursor goes back to the start, where the next message overwrites the line.
    std::fputs((terminal ? fmt::format("{:<32}\r", line) : line + "\n").c_str(), stderr);
  };
}

bool is_prerelease(const std::string& version) {
  const auto parsed = packaging::parse_version(version);
  return parsed && parsed->is_prerelease();
}

}  // namespace

std::string GitHubDestination::describe_conflict(const std::string& name) const {
  return name + " is already on the release, with other contents";
}

std::string GitHubDestination::conflict_fix() const {
  return "pass --skip-existing to keep it, or --replace to replace it";
}

Diagnostics GitHubDestination::refusals(const WheelSet& set) const {
  Diagnostics findings;
  std::map<std::string, std::string> owners = {{checksums_asset, "the checksums"},
                                               {manifest_asset, "the manifest"}};
  for (const BuiltWheel& built : set.wheels) {
    if (built.manifest.debug_symbols.size >= github::asset_size_limit) {
      findings.push_back(
          finding(Severity::error, built.file.string(), "asset-size",
                  "its debug symbols are too large for GitHub, which takes only assets under 2 GiB",
                  "compile it with -g1, which keeps only the lines"));
    }
    if (!built.goes_to(model::PublishTo::github)) continue;
    const std::string& name = built.manifest.asset;
    const auto report = [&](const char* rule, const std::string& message, const char* fix) {
      findings.push_back(finding(Severity::error, built.file.string(), rule, message, fix));
    };
    if (built.manifest.size >= github::asset_size_limit) {
      report("asset-size",
             fmt::format("it has {} bytes, and GitHub takes only assets under 2 GiB", built.manifest.size),
             "list fewer GPUs in `sm`, or compress their code with nvcc's -Xfatbin -compress-all");
    }
    if (!github::keeps_asset_name(name)) {
      report("asset-name", fmt::format("GitHub would rename {}, and no installer would find it", name),
             "keep the `asset` name to letters, digits and . _ - +");
    }
    if (const auto [owner, is_new] = owners.emplace(name, built.target.id); !is_new) {
      report("asset-name", fmt::format("{} and {} are both named {}", owner->second, built.target.id, name),
             "give the wheel an `asset` or `local_version` that tells them apart; if one wheel serves "
             "both, set `shared_by`");
    }
  }
  return findings;
}

Placements GitHubDestination::place(const WheelSet& set) {
  set_ = &set;
  Placements placements;
  for (const BuiltWheel& built : set.wheels) {
    if (built.goes_to(model::PublishTo::github)) placements.push_back({built.manifest.asset, &built});
  }
  return placements;
}

/// A run that ended between deleting an asset and renaming its replacement left the only whole copy.
void GitHubDestination::adopt_orphaned_replacements() {
  for (github::Asset asset : github::Assets(state_.assets)) {
    if (!asset.whole || !asset.name.ends_with(incoming_suffix)) continue;
    asset.name.erase(asset.name.rfind(incoming_suffix));
    if (const github::Asset* old = github::find_asset(state_.assets, asset.name)) {
      if (old->whole) continue;
      leftovers_.push_back(*old);
    }
    asset.sha256 = repository_.sha256_of(asset);
    std::erase_if(state_.assets,
                  [&](const github::Asset& each) { return each.id == asset.id || each.name == asset.name; });
    state_.assets.push_back(asset);
    orphans_.push_back(asset);
  }
}

Inventory GitHubDestination::read(const Placements& placements) {
  state_ = read_release_state(repository_, options_.tag, options_.create, !has_version_in_tag(project_));
  adopt_orphaned_replacements();
  records_ = read_records(repository_, state_.assets);
  for (const github::Asset& orphan : orphans_) {
    if (orphan.name != checksums_asset) records_.note(orphan.name, orphan.sha256, nullptr);
  }
  Inventory inventory{.manifests = records_.manifests,
                      .forwarded = records_.on_pypi,
                      .tag_commit = repository_.commit_of_tag(options_.tag).value_or("")};
  for (const Placement& placement : placements) {
    const auto asset = std::ranges::find(state_.assets, placement.name, &github::Asset::name);
    if (asset == state_.assets.end() || !asset->whole) continue;
    inventory.sha256[asset->name] = asset->sha256 = repository_.sha256_of(*asset);
  }
  return inventory;
}

void GitHubDestination::record(const PublishPlan& later) {
  for (const Transfer& transfer : later) {
    if (transfer.disposition == Disposition::keep) continue;
    records_.note_on_pypi(transfer.wheel->manifest);
    if (!transfer.wheel->target.recipe->goes_to(model::PublishTo::github))
      plan_debug_symbols(*transfer.wheel);
  }
}

void GitHubDestination::plan_wheel(const Transfer& transfer) {
  const model::Manifest& manifest = transfer.wheel->manifest;
  AssetChange change{transfer.disposition,
                     {transfer.name, {.file = transfer.wheel->file}, manifest.size, manifest.sha256}};
  if (transfer.disposition != Disposition::upload)
    change.old = *github::find_asset(state_.assets, transfer.name);
  const bool keeps = transfer.disposition == Disposition::keep;
  if (keeps) change.file = {transfer.name, {}, change.old.size, change.old.sha256};
  records_.note(transfer.name, change.file.sha256, keeps ? nullptr : &manifest);
  if (!keeps) plan_debug_symbols(*transfer.wheel);  // first, so that no wheel is there without them
  changes_.push_back(std::move(change));
}

/// They follow their wheel, since those of another build are of no use.
void GitHubDestination::plan_debug_symbols(const BuiltWheel& built) {
  const auto& [name, sha256, size] = built.manifest.debug_symbols;
  const auto is_planned = [&](const AssetChange& change) {
    return change.file.name == built.manifest.debug_symbols.file;
  };
  // A wheel that was fetched from a destination comes without them.
  if (name.empty() || built.is_published || std::ranges::any_of(changes_, is_planned)) return;
  plan_file({name, {.file = built.file.parent_path() / name}, size, sha256});
  records_.checksums[name] = sha256;
}

void GitHubDestination::plan_record(const std::string& name, const std::string& text) {
  plan_file({name, {.text = text}, text.size(), sha256_hex(text)});
}

/// Replaces whatever else the release has under its name.
void GitHubDestination::plan_file(const github::Upload& file) {
  AssetChange change{Disposition::upload, file};
  if (const github::Asset* old = github::find_asset(state_.assets, file.name); old != nullptr && old->whole) {
    change.disposition = repository_.matches(*old, change.file) ? Disposition::skip : Disposition::replace;
    change.old = *old;
  }
  changes_.push_back(std::move(change));
}

/// Stubs of other names may be some other tool's uploads in progress.
void GitHubDestination::plan_cleanup() {
  for (const github::Asset& asset : state_.assets) {
    const auto is_its_stub = [&](const AssetChange& each) {
      return !asset.whole && each.file.name == asset.name;
    };
    if (asset.name.ends_with(incoming_suffix) || std::ranges::any_of(changes_, is_its_stub))
      leftovers_.push_back(asset);
  }
}

Table GitHubDestination::prepare(const PublishPlan& plan) {
  for (const Transfer& transfer : plan) plan_wheel(transfer);
  // PyPI has no place for debug symbols. Without its plan, those that the release has may be the right ones.
  for (const BuiltWheel& built : set_->wheels) {
    const bool is_absent = github::find_asset(state_.assets, built.manifest.debug_symbols.file) == nullptr;
    if (is_absent && !built.target.recipe->goes_to(model::PublishTo::github)) plan_debug_symbols(built);
  }
  expired_ = take_old_assets(*set_, state_.assets, records_);
  if (!options_.images.empty()) records_.images = options_.images;
  plan_record(manifest_asset, manifest_text(records_, project_.name, options_.tag));
  records_.checksums[manifest_asset] = changes_.back().file.sha256;
  plan_record(checksums_asset, checksums_text(records_));
  // The next backfill looks only for missing wheels, so no wheel may be there before its records are.
  if (set_->is_backfill) std::rotate(changes_.begin(), changes_.end() - 2, changes_.end());
  plan_cleanup();

  const auto count = [&](Disposition disposition) {
    return static_cast<std::size_t>(std::ranges::count(changes_, disposition, &AssetChange::disposition));
  };
  const std::size_t more = count(Disposition::upload) + std::min<std::size_t>(count(Disposition::replace), 1);
  if (more > 0) require_room(state_, more - std::min(more, leftovers_.size()));
  return table(false);
}

void GitHubDestination::report(PublishResult& result) const {
  for (const AssetChange& change : changes_) {
    if (!change.file.payload.file.empty()) result.checksums[change.file.name] = change.file.sha256;
  }
}

Table GitHubDestination::table(bool done) const {
  Table result{{"asset", "size", done ? "result" : "plan"}};
  for (const github::Asset& stub : leftovers_)
    result.rows.push_back({stub.name, human_size(stub.size), done ? "stub removed" : "remove the stub"});
  for (const github::Asset& orphan : orphans_)
    result.rows.push_back(
        {orphan.name + incoming_suffix, human_size(orphan.size), done ? "renamed" : "rename"});
  for (const AssetChange& change : changes_)
    result.rows.push_back(transfer_row(change.file.name, change.file.size, change.disposition, done));
  for (const github::Asset& old : expired_)
    result.rows.push_back({old.name, human_size(old.size), done ? "removed" : "remove"});
  return result;
}

github::Asset GitHubDestination::send(const AssetChange& change) {
  github::Upload file = change.file;
  const bool replacing = change.disposition == Disposition::replace;
  log::info("{} {} ({})", replacing ? "replacing" : "uploading", file.name, human_size(file.size));
  if (replacing) file.name += incoming_suffix;
  github::Asset asset = repository_.upload(*state_.release, file, progress_of(file));
  if (replacing) {
    repository_.remove(change.old);
    repository_.rename(asset, change.file.name);
  }
  return asset;
}

/// `proven` has the digests of assets that were already hashed, which spares downloading them again.
void GitHubDestination::read_back(const std::map<std::uint64_t, std::string>& proven) {
  const github::Assets assets = repository_.assets(*state_.release);
  Diagnostics findings;
  for (const AssetChange& change : changes_) {
    const github::Asset* listed = github::find_asset(assets, change.file.name);
    github::Asset asset = listed == nullptr ? github::Asset{} : *listed;
    if (asset.sha256.empty() && proven.contains(asset.id)) asset.sha256 = proven.at(asset.id);
    if (repository_.matches(asset, change.file)) continue;
    findings.push_back(
        finding(Severity::error, label(), "read-back",
                change.file.name + (listed == nullptr ? " is gone" : " has changed") +
                    " when the release is read back",
                "make sure that nothing else writes to the release, and run `tebuild publish` again"));
  }
  stop_on_errors(findings);
}

/// GitHub would mark any new release as "Latest", even a backport.
bool GitHubDestination::is_newest_release() {
  if (is_prerelease(set_->version())) return false;
  const auto version_of = [&](const std::string& tag) { return guess_version_in_tag(project_, tag); };
  const Strings tags = final_releases(repository_.releases(), version_of);
  return tags.empty() || !std::is_gt(packaging::compare_versions(version_of(tags.front()), set_->version()));
}

Table GitHubDestination::write(const PublishPlan& plan) {
  if (!state_.release) {
    log::info("creating a draft of {}", label());
    state_.release = repository_.create_draft(options_.tag, is_prerelease(set_->version()));
  }
  for (const github::Asset& stub : leftovers_) {
    log::info("removing the half-uploaded {}", printable(stub.name));
    repository_.remove(stub);
  }
  for (const github::Asset& orphan : orphans_) {
    log::info("finishing the replacement of {}", printable(orphan.name));
    repository_.rename(orphan, orphan.name);
  }
  std::map<std::uint64_t, std::string> proven;
  for (const AssetChange& change : changes_) {
    const bool sends =
        change.disposition == Disposition::upload || change.disposition == Disposition::replace;
    proven[sends ? send(change).id : change.old.id] = change.file.sha256;
  }
  read_back(proven);
  for (const github::Asset& old : expired_) repository_.remove(old);

  github::Release& release = *state_.release;
  if (release.draft && options_.create && options_.whole_set)
    release = repository_.publish(release, !release.prerelease && is_newest_release());
  if (release.draft) {
    log::warning("{} is still a draft, which installers cannot see; --create with the whole set publishes it",
                 label());
  }
  log::info("{} has {} of this set: {}", label(), counted(plan.size(), "file"), printable(release.page_url));
  return table(true);
}

}  // namespace tebuild::publish
