#include "tebuild/publish/index/index_destination.hpp"

#include <utility>

#include "tebuild/base/log.hpp"
#include "tebuild/matrix/expansion.hpp"
#include "tebuild/model/placeholders.hpp"
#include "tebuild/publish/findings.hpp"
#include "tebuild/publish/github/release_state.hpp"
#include "tebuild/publish/index/agreement.hpp"
#include "tebuild/publish/old_versions.hpp"
#include "tebuild/publish/release_tag.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/signals.hpp"
#include "tebuild/sys/url.hpp"
#include "tebuild/wheel/metadata.hpp"

namespace tebuild::publish {
namespace {

IndexEntry entry_of(const matrix::ReleaseMatrix& release, const IndexFolder& folder,
                    const BuiltWheel& built) {
  IndexEntry entry{.folder = folder.name,
                   .title = folder.title,
                   .version = built.manifest.version,
                   .file = built.manifest.file,
                   .sha256 = built.manifest.sha256,
                   .size = built.manifest.size,
                   .python = built.target.values.get("python"),
                   .arch = built.target.values.get("arch"),
                   .id = built.target.id};
  if (folder.choices.contains(&built)) entry.choices = folder.choices.at(&built);
  const bool is_shared = !built.target.served.empty();
  const std::vector<const model::Target*> tuples =
      is_shared ? folder.tuples.at(&built) : std::vector{&built.target};
  const Choice first = choice_of(release, *tuples.front());
  entry.torch = first.requirement;
  entry.torch_index = first.index;
  for (const model::Target* tuple : tuples) {
    const std::string& python = tuple->values.get("python");
    if (is_shared && !contains(entry.pythons, python)) entry.pythons.push_back(python);
    if (tuple->framework_version() != tuples.front()->framework_version()) entry.torch.clear();
  }
  return entry;
}

Pages listing_pages(const Catalog& catalog) {
  Pages pages = simple_pages(catalog);
  pages.merge(flat_pages(catalog));
  pages.merge(offer_pages(catalog));
  return pages;
}

void refuse_foreign_page(const fs::path& folder, const std::string& path) {
  if (!fs::exists(folder / path)) return;
  throw Error(fmt::format("{} has a file {} that tebuild did not write", folder.string(), path),
              "give --out a folder of its own");
}

Catalog read_catalog(const fs::path& folder) {
  const fs::path path = folder / model::index_file_name;
  if (fs::exists(path)) return parse_catalog(sys::read_file(path), path.string());
  refuse_foreign_page(folder, "index.html");
  return {};
}

/// A command that was printed goes on working, unless its wheel is replaced by one for something else.
void keep_choices(const IndexEntry& earlier, IndexEntry& entry) {
  for (const Choice& choice : earlier.choices) {
    const auto same = std::ranges::find(entry.choices, choice.name, &Choice::name);
    if (same == entry.choices.end()) {
      if (earlier.sha256 == entry.sha256) entry.choices.push_back(choice);
      continue;
    }
    // A selection may lack some of the wheels that come with this one.
    for (const std::string& pin : choice.needs) {
      const auto is_its_package = [&](const std::string& other) {
        return packaging::requirement_name(other) == packaging::requirement_name(pin);
      };
      if (std::ranges::none_of(same->needs, is_its_package)) same->needs.push_back(pin);
    }
  }
}

/// Returns the paths of the wheels that no entry has any more.
std::set<std::string> merge_into(Catalog& catalog, const PublishPlan& plan,
                                 std::map<std::string, IndexEntry> additions) {
  for (const Transfer& transfer : plan) {
    if (transfer.disposition == Disposition::keep) additions.erase(transfer.name);
  }
  std::set<std::string> replaced;
  for (IndexEntry& entry : catalog) {
    const auto addition = additions.extract(entry.key());
    if (!addition) continue;
    if (addition.mapped().page.empty()) addition.mapped().page = entry.page;
    keep_choices(entry, addition.mapped());
    replaced.insert(std::exchange(entry, addition.mapped()).path());
  }
  for (const Transfer& transfer : plan) {
    if (const auto addition = additions.extract(transfer.name)) catalog.push_back(addition.mapped());
  }
  for (const IndexEntry& entry : catalog) {
    if (entry.url.empty()) replaced.erase(entry.path());
  }
  return replaced;
}

/// The normalised names that a stranger could claim on PyPI.
std::set<std::string> packages_kept_from_pypi(const matrix::ReleaseMatrix& release) {
  std::set<std::string> kept, elsewhere;
  for (const model::Target& target : release.universe) {
    const model::Recipe& recipe = *target.recipe;
    const bool is_elsewhere =
        !recipe.prebuilt.empty() || recipe.publish_to.empty() || recipe.goes_to(model::PublishTo::pypi);
    (is_elsewhere ? elsewhere : kept)
        .insert(packaging::normalize_name(model::expand_loosely(recipe.package, release.project, target)));
  }
  std::erase_if(kept, [&](const std::string& name) { return elsewhere.contains(name); });
  return kept;
}

void require_room_on_pages(const Catalog& catalog, const Pages& pages) {
  constexpr std::uint64_t largest_site = std::uint64_t{1} << 30;
  std::uint64_t size = 0;
  std::set<std::string> copies;
  for (const IndexEntry& entry : catalog) {
    if (entry.url.empty() && copies.insert(entry.path()).second) size += entry.size;
  }
  for (const auto& [path, page] : pages) size += page.size();
  if (size <= largest_site) return;
  throw FindingsError(
      {finding(Severity::error, "", "site-size",
               fmt::format("the site would take {}, and GitHub Pages serves at most 1 GB", human_size(size)),
               "set `index.link_assets: true`, so that it links to the release's assets")});
}

void remove_with_empty_folders(const fs::path& site, fs::path path) {
  std::error_code has_other_files;
  while (!path.empty() && fs::remove(site / path, has_other_files)) path = path.parent_path();
}

void copy_wheel(const fs::path& wheel, const fs::path& destination) {
  sys::write_file(destination.string() + ".metadata", wheel::read_metadata(wheel).text);
  const sys::TemporaryFolder staging(destination.parent_path(), ".tebuild-");
  fs::copy_file(wheel, staging.path() / "wheel");
  sys::throw_if_interrupted();
  fs::rename(staging.path() / "wheel", destination);
}

}  // namespace

IndexDestination::IndexDestination(const matrix::ReleaseMatrix& release, IndexOptions options)
    : release_(release), options_(std::move(options)), folder_(options_.folder) {
  const config::IndexSection& section = release.expansion->file->index;
  options_.base_url = sys::as_folder_url(options_.base_url.empty() ? section.url : options_.base_url);
  options_.find_links = options_.find_links || section.find_links;
  options_.link_assets = options_.link_assets || section.link_assets;
  if (options_.keep_deployed && options_.base_url.empty())
    throw Error(ExitCode::usage, "--keep-deployed needs the index's address",
                "set `index.url` or --base-url");
}

void IndexDestination::check_served() const {
  if (options_.base_url.empty())
    throw Error(ExitCode::usage, "--check needs the index's address", "set `index.url` or --base-url");
  const Catalog written = read_catalog(folder_);
  if (written.empty()) throw Error(options_.folder + " has no index", "name its folder with --out");
  require_served(options_.base_url, written);
  log::info("{} serves the {} of {}", sys::without_credentials(options_.base_url),
            counted(written.size(), "wheel"), options_.folder);
}

/// "" for a wheel that the site must copy. An installer takes the file's name from its address.
std::string IndexDestination::asset_url(const BuiltWheel& built) const {
  const model::Manifest& manifest = built.manifest;
  if (!options_.link_assets || !built.goes_to(model::PublishTo::github) || manifest.asset != manifest.file)
    return {};
  const std::string server = sys::environment("GITHUB_SERVER_URL");
  return sys::as_folder_url(server.empty() ? "https://github.com" : server) +
         sys::percent_encode_path(fmt::format("{}/releases/download/{}/{}",
                                              repository_name(release_.project, options_.repository),
                                              tag_for(release_.project, manifest.version), manifest.asset));
}

std::string IndexDestination::describe_conflict(const std::string& name) const {
  return name + " is already in this index, with other contents";
}

std::string IndexDestination::conflict_fix() const {
  return "pass --skip-existing, or --replace, which breaks the lock files that contain the old hash";
}

/// Returns how many wheels it has placed.
std::size_t IndexDestination::place_in(const IndexFolder& folder, Placements& placements) {
  const std::size_t earlier = placements.size();
  for (const BuiltWheel* built : folder.wheels) {
    // A site that links instead of copying is meant to stay small, and pip finds these by itself.
    if (options_.link_assets && !built->goes_to(model::PublishTo::github) &&
        built->goes_to(model::PublishTo::pypi))
      continue;
    IndexEntry entry = entry_of(release_, folder, *built);
    describer_.describe(built->file, built->manifest, entry);
    entry.url = asset_url(*built);
    if (options_.find_links) entry.page = folder.page;
    placements.push_back({entry.key(), built});
    additions_[entry.key()] = entry;
  }
  return placements.size() - earlier;
}

Placements IndexDestination::place(const WheelSet& set) {
  set_ = &set;
  const std::string root =
      options_.base_url.empty() ? (folder_ / "").string() : sys::without_credentials(options_.base_url);
  Placements placements;
  for (const IndexFolder& folder : folders_of(release_, set.wheels)) {
    if (const std::size_t count = place_in(folder, placements); count > 0)
      table_.rows.push_back({folder.title, std::to_string(count), root + folder.name + "/"});
  }
  if (placements.empty()) throw Error("there is no wheel to put in an index");
  read_site();
  for (const IndexFolder& folder : former_folders(release_, set.wheels, catalog_)) {
    log::warning("{}/ is no longer offered, since an installer may miss the right wheel there; it gets {}",
                 folder.name,
                 folder.wheels.empty()
                     ? "no more wheels"
                     : counted(place_in(folder, placements), "wheel") + " for those who use it");
  }
  return placements;
}

void IndexDestination::read_site() {
  lock_.emplace(folder_, [this, told = false]() mutable {
    if (!std::exchange(told, true)) log::info("waiting for another run that writes to {}", options_.folder);
    sys::throw_if_interrupted();
  });
  catalog_ = read_catalog(folder_);
  if (options_.keep_deployed && catalog_.empty()) {
    Catalog coming;
    for (const auto& [key, entry] : additions_) coming.push_back(entry);
    Pages listings = simple_pages(coming);
    listings.merge(flat_pages(coming));
    Strings pages = {""};
    for (const auto& [path, page] : listings) pages.push_back(path);
    catalog_ = download_index(options_.base_url, folder_, pages);
  }
  describe_copies(folder_, catalog_);
}

Inventory IndexDestination::read(const Placements& /*placements*/) {
  Inventory inventory;
  for (const IndexEntry& entry : catalog_) inventory.sha256[entry.key()] = entry.sha256;
  return inventory;
}

Table IndexDestination::prepare(const PublishPlan& plan) {
  const Pages earlier = listing_pages(catalog_);
  replaced_ = merge_into(catalog_, plan, additions_);
  for (const IndexEntry& old : take_old_entries(*set_, catalog_)) {
    if (old.url.empty()) replaced_.insert(old.path());
  }
  withdraw_incomplete_offers(catalog_, packages_kept_from_pypi(release_));
  pages_ = listing_pages(catalog_);
  for (const auto& [path, page] : pages_) {
    if (!earlier.contains(path)) refuse_foreign_page(folder_, path);
  }
  for (const auto& [path, page] : earlier) {
    if (!pages_.contains(path)) dropped_pages_.push_back(path);
  }
  stop_on_errors(check_agreement(catalog_, additions_));
  const std::string& name = release_.project.name;
  const std::string& project = name.empty() ? additions_.at(plan.front().name).package : name;
  pages_["index.html"] = front_page(catalog_, project, sys::without_credentials(options_.base_url));
  pages_[".nojekyll"] = "";
  if (release_.expansion->file->workflow.deploy_index ||
      contains(sys::origin_of(options_.base_url), ".github.io:"))
    require_room_on_pages(catalog_, pages_);
  return table_;
}

Table IndexDestination::write(const PublishPlan& plan) {
  // Wheels first and removals last, so that a site that is being served never has a dead link.
  std::map<std::string, fs::path> copies;
  for (const Transfer& transfer : plan) {
    const IndexEntry& entry = additions_.at(transfer.name);
    if (entry.url.empty() && transfer.disposition != Disposition::keep)
      copies[entry.path()] = transfer.wheel->file;
  }
  for (const auto& [path, file] : copies) copy_wheel(file, folder_ / path);
  sys::write_file(folder_ / model::index_file_name, to_text(catalog_));
  for (const auto& [path, page] : pages_) sys::write_file(folder_ / path, page);
  for (const std::string& path : dropped_pages_) remove_with_empty_folders(folder_, path);
  for (const std::string& path : replaced_) {
    remove_with_empty_folders(folder_, path);
    remove_with_empty_folders(folder_, path + ".metadata");
  }
  return table_;
}

}  // namespace tebuild::publish
