#pragma once

#include <set>
#include <string>

#include "tebuild/publish/github/records.hpp"
#include "tebuild/publish/index/catalog.hpp"
#include "tebuild/publish/wheel_set.hpp"

/// --keep: which dev versions a destination loses, once it has a whole new set.
namespace tebuild::publish {

/// The value of `WheelSet::keep`. It is 0 for a part of a release, after which the older versions are still
/// needed.
int versions_to_keep(const matrix::ReleaseMatrix& release, const WheelSet& set, const std::string& option);

/// Returns the assets to remove, each before those that it may need, and takes them out of the records.
/// Only the versions of the set's own packages count.
github::Assets take_old_assets(const WheelSet& set, const github::Assets& assets, ReleaseRecords& records);

/// Takes the old versions out of the catalog, and returns their entries.
Catalog take_old_entries(const WheelSet& set, Catalog& catalog);

}  // namespace tebuild::publish
