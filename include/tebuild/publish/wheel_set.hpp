#pragma once

#include <string>
#include <vector>

#include "tebuild/matrix/release_matrix.hpp"
#include "tebuild/model/manifest.hpp"

namespace tebuild::publish {

/// What `tebuild wheel` left for one target. It may also be an sdist.
struct BuiltWheel {
  model::Target target;
  model::Manifest manifest;
  fs::path file;              // under its installable name
  bool is_external = false;   // from --extra: its target and manifest are made up from its name
  bool is_published = false;  // from --published: likewise its manifest
  Strings skipped;            // the destinations that are closed to it, or have it already

  bool goes_to(model::PublishTo place) const {
    return target.recipe->goes_to(place) && !contains(skipped, name_of(place));
  }
};

/// The files of one release: at least one, and all of one version.
struct WheelSet {
  std::vector<BuiltWheel> wheels;
  Strings missing;           // the ids of promised targets that were not built
  bool is_backfill = false;  // it adds to a release that is out, and each of its rows stands alone
  int keep = 0;              // how many dev versions stay at a destination; 0 for all

  const std::string& version() const { return wheels.front().manifest.version; }
};

struct WheelSetOptions {
  std::string folder = "dist";
  Strings extra;  // folders of wheels that other tools built
  bool allow_incomplete = false;
  bool allow_mismatch = false;  // of commits and recipes
  std::string keep;             // --keep
};

std::string value_or_empty(const model::Variables& values, const std::string& key);

/// The selected targets that are to be published: not the prebuilt ones, nor those that go nowhere.
std::vector<model::Target> promised_targets(const matrix::ReleaseMatrix& release);

/// The targets that `target` needs, prebuilt ones too.
std::vector<model::Target> needed_by(const matrix::ReleaseMatrix& release, const model::Target& target);

/// Says why a target's `folder` has no wheel.
Diagnostic missing_target(const model::Target& target, const fs::path& folder, bool allowed);

/// Reads the manifest in `folder/<id>/` of each promised target. Throws FindingsError.
WheelSet read_wheel_set(const matrix::ReleaseMatrix& release, const WheelSetOptions& options);

/// The wheels below `folder`, such as those for Windows. Throws if there is none.
std::vector<BuiltWheel> read_external_wheels(const fs::path& folder, const std::vector<BuiltWheel>& built);

/// Compares the wheels with their manifests, with what is asked for now and with each other. Throws
/// FindingsError.
void verify_wheel_set(const matrix::ReleaseMatrix& release, const WheelSet& set, Severity mismatch);

}  // namespace tebuild::publish
