#include "tebuild/publish/old_versions.hpp"

#include <algorithm>

#include "tebuild/base/log.hpp"
#include "tebuild/model/nightly.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/packaging/requirement.hpp"

namespace tebuild::publish {
namespace {

using DevVersions = std::set<packaging::Version, std::greater<>>;

void note_if_dev(const std::string& version, DevVersions& versions) {
  if (model::is_dev_version(version))
    versions.insert(packaging::parse_version(version).value().without_local());
}

bool is_among(const std::string& version, const DevVersions& versions) {
  return model::is_dev_version(version) &&
         versions.contains(packaging::parse_version(version).value().without_local());
}

/// Takes the set's own version and the newest `set.keep` of `counted` out of `versions`.
void spare_newest(const WheelSet& set, DevVersions counted, DevVersions& versions) {
  note_if_dev(set.version(), counted);
  int spared = 0;
  for (const packaging::Version& version : counted) {
    if (spared++ < set.keep || is_among(set.version(), {version})) versions.erase(version);
  }
}

bool has_package(const WheelSet& set, const std::string& package) {
  return std::ranges::any_of(set.wheels, [&](const BuiltWheel& built) {
    return packaging::normalize_name(built.manifest.package) == packaging::normalize_name(package);
  });
}

/// The version in the name of an asset that starts like one of the set's, or "". An interrupted run leaves
/// such assets without a record.
std::string version_by_name(const WheelSet& set, const std::string& name) {
  for (const BuiltWheel& built : set.wheels) {
    const std::size_t start = built.manifest.asset.find(packaging::public_version(set.version()));
    if (start == std::string::npos || !name.starts_with(built.manifest.asset.substr(0, start))) continue;
    const std::size_t mark = name.find(".dev", start);
    if (mark == std::string::npos) continue;
    std::string version = name.substr(start, name.find_first_not_of("0123456789", mark + 4) - start);
    // A release's name may have the date of a nightly torch, after a `+`.
    if (version.find_first_of("+-") == std::string::npos && model::is_dev_version(version)) return version;
  }
  return "";
}

}  // namespace

int versions_to_keep(const matrix::ReleaseMatrix& release, const WheelSet& set, const std::string& option) {
  if (option.empty()) return 0;
  if (!packaging::is_number(option) || option.size() > 4 || std::stoi(option) == 0)
    throw Error(ExitCode::usage, "--keep cannot be \"" + printable(option) + "\"", "give 1 to 9999 versions");
  if (!release.is_narrowed && set.missing.empty()) return std::stoi(option);
  log::warning("--keep removes nothing, since this set is only a part of the release");
  return 0;
}

github::Assets take_old_assets(const WheelSet& set, const github::Assets& assets, ReleaseRecords& records) {
  if (set.keep == 0) return {};
  std::map<std::string, std::string> versions;  // by asset
  DevVersions ours;
  DevVersions whole;
  for (const github::Asset& asset : assets) {
    const auto build = records.manifests.find(asset.name);
    const bool is_recorded = build != records.manifests.end();
    const std::string& version = versions[asset.name] =
        is_recorded ? build->second.version : version_by_name(set, asset.name);
    if (is_recorded && !has_package(set, build->second.package)) continue;
    note_if_dev(version, ours);
    if (is_recorded) note_if_dev(version, whole);
  }
  DevVersions expired = ours;
  spare_newest(set, ours, expired);
  spare_newest(set, whole, expired);  // What an interrupted run left takes no whole version's place.
  github::Assets old;
  for (const github::Asset& asset : assets) {
    // A name without a version is that of the new wheel too.
    const auto is_new = [&](const BuiltWheel& built) { return built.manifest.asset == asset.name; };
    if (!is_among(versions.at(asset.name), expired) || std::ranges::any_of(set.wheels, is_new)) continue;
    old.push_back(asset);
    records.checksums.erase(asset.name);
    records.manifests.erase(asset.name);
  }
  std::erase_if(records.on_pypi, [&](const auto& entry) { return is_among(entry.second.version, expired); });
  // A wheel is uploaded after those that it needs.
  std::ranges::sort(old, std::greater(), &github::Asset::id);
  return old;
}

Catalog take_old_entries(const WheelSet& set, Catalog& catalog) {
  if (set.keep == 0) return {};
  DevVersions expired;
  for (const IndexEntry& entry : catalog) {
    if (has_package(set, entry.package)) note_if_dev(entry.version, expired);
  }
  spare_newest(set, expired, expired);
  const auto first_old = std::stable_partition(catalog.begin(), catalog.end(), [&](const IndexEntry& entry) {
    return !is_among(entry.version, expired);
  });
  Catalog old(first_old, catalog.end());
  catalog.erase(first_old, catalog.end());
  return old;
}

}  // namespace tebuild::publish
