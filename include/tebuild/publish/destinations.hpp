#pragma once

#include <array>
#include <memory>
#include <vector>

#include "tebuild/publish/commands.hpp"
#include "tebuild/publish/holdings.hpp"
#include "tebuild/publish/published_files.hpp"

namespace tebuild::publish {

/// One destination's share of a `tebuild publish`.
struct Assignment {
  const PublishRequest& request;
  const matrix::ReleaseMatrix& release;
  std::vector<model::Target> targets;  // the selected ones that go there
};

/// A value of `publish_to`. Each is defined in its own folder, and listed below.
struct DestinationKind {
  model::PublishTo name;
  /// Throws unless it can take the targets of this version, which is "" where that is not known. Notes those
  /// that it has already.
  void (*preflight)(const Assignment&, const std::string& version, PublishedFiles&);
  std::unique_ptr<Destination> (*open)(const Assignment&, const WheelSet&);
  /// Adds whether each target is where installers look for it, and settles the version if that is still open.
  void (*audit)(const Assignment&, Audit&);
  /// Notes which targets of this version it has, and whether it is closed to the others.
  void (*survey)(const Assignment&, const std::string& version, Holdings&);
};

extern const DestinationKind github_releases;
extern const DestinationKind pypi;

// GitHub comes first: an sdist's installer downloads from it, and its uploads can be undone.
inline constexpr std::array destination_kinds = {&github_releases, &pypi};
static_assert(destination_kinds.size() == enum_names(model::PublishTo{}).size());

/// The promised targets that go to a destination.
std::vector<model::Target> going_to(model::PublishTo place, const matrix::ReleaseMatrix& release);

}  // namespace tebuild::publish
