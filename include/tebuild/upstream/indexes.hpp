#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tebuild/model/tuple.hpp"
#include "tebuild/wheel/metadata.hpp"

/// Reading what a package index has.
namespace tebuild::upstream {

/// A wheel for Linux that is not yanked.
struct Build {
  std::string version;  // without its local part
  std::string python;   // "3.13t", or "" for any
  std::string arch;     // "" for any
  std::string cuda;     // "13.0" or "cpu" where that is known; at first, from its local version
  std::string url;

  /// Whether it has the row's Python and arch.
  bool suits(const model::Tuple& row) const;
};
using Builds = std::vector<Build>;

/// Nothing if the index has no such package. Throws if it does not answer. A bucket says 403 for what it
/// lacks, which counts as that if `is_bucket`.
std::optional<Builds> read_builds(const std::string& index, const std::string& package,
                                  bool is_bucket = false);

/// The indexes that a build would install from: pip's own, and its extra ones.
Strings indexes_of_pip(const std::string& otherwise);

/// The METADATA of a wheel on an index, without downloading the wheel. Throws if it cannot be read.
wheel::Metadata read_remote_metadata(const std::string& url);

/// An address for a message.
std::string shown_url(const std::string& url);

}  // namespace tebuild::upstream
