#pragma once

#include <string>

#include "tebuild/publish/index/catalog.hpp"

namespace tebuild::publish {

/// The wheels that some place offers, for `which`.
struct WheelListing {
  Catalog catalog;
  /// The address of a site that `index` wrote, ending in a slash. For any other place it is "", and each
  /// entry has its own address or path.
  std::string site;
};

/// `place` is a site of `index` or any address within it, a GitHub release, a page that links to wheels, a
/// folder of wheels, or one wheel. Throws if it has none.
WheelListing read_listing(const std::string& place);

}  // namespace tebuild::publish
