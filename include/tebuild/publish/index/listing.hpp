#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tebuild/packaging/wheel_name.hpp"
#include "tebuild/publish/index/catalog.hpp"

namespace tebuild::publish {

/// A wheel that no catalog describes.
struct LooseWheel {
  IndexEntry entry;           // with its own address or path as `url`
  packaging::WheelName name;  // as it was found, which may say more than its installable name
  std::optional<model::Manifest> build;
  unsigned cuda_major = 0;  // by its binaries
};
using LooseWheels = std::vector<LooseWheel>;

/// The wheels that some place offers, for `which`.
struct WheelListing {
  Catalog catalog;
  std::string site;   // the address of a site that `index` wrote, ending in a slash; else ""
  LooseWheels loose;  // from which the catalog of any other place is made
  unsigned downloads = 0;
};

/// `place` is a site of `index` or any address within it, a GitHub release, a page that links to wheels, a
/// folder of wheels, or one wheel. Throws if it has none.
WheelListing read_listing(const std::string& place);

/// Learns more of an entry that is not described: first from its metadata file, and then from the wheel
/// itself. Pointers into the catalog do not survive it.
void look_closer(WheelListing& listing, const IndexEntry& wanted);

}  // namespace tebuild::publish
