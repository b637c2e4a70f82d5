#pragma once

#include <map>
#include <optional>
#include <string>

#include "tebuild/base/table.hpp"
#include "tebuild/github/api.hpp"
#include "tebuild/matrix/release_matrix.hpp"
#include "tebuild/model/manifest.hpp"
#include "tebuild/publish/publish.hpp"

/// The three forms of `tebuild publish`, over the destinations that the release file names.
namespace tebuild::publish {

/// The result of `publish --check`: is each promised wheel where an installer looks for it?
struct Audit {
  std::string version;
  Table table{{"target", "asset", "result"}};
  Diagnostics findings;
  std::map<std::string, model::Manifest> pypi_builds;  // by file name, from the release's manifest
};

struct PublishRequest {
  std::string file;
  matrix::Selection selection;
  std::optional<model::PublishTo> to;  // only this destination
  WheelSetOptions set;
  PublishPolicy policy;
  std::string version;  // the project's, when the user states it

  std::string repository;
  bool create = false;
  int max_wait_minutes = github::ApiSettings().max_wait_minutes;

  std::string index_url;
  std::string stage;
};

/// The value for --images that a release's rows follow: the user's, else the one that the release has
/// recorded, else what the registry has now. "" if no selected row has a monthly image.
std::string release_images(const PublishRequest& request);

struct Preflight {
  std::string version;    // that the builds must report; "" when nothing tells
  std::string published;  // with --skip-existing, the value for --published
};

/// Before the builds. Throws unless each destination can take its files.
Preflight preflight_release(const PublishRequest& request);

PublishResult publish_release(const PublishRequest& request, const ShowTable& show);

Audit audit_release(const PublishRequest& request);

/// The part of `publish --preflight` that every destination shares. Throws unless the promised targets can
/// be built, and installers will ask under this tag. Returns the version that the builds must report, or ""
/// when nothing tells. `stated` is the user's --project-version.
std::string preflight(const matrix::ReleaseMatrix& release, const std::string& tag,
                      const std::string& stated);

/// Warns of each core that an extension needs and that pip does not find for that arch, so that the
/// extension cannot be installed there. Without `index_url`, pip uses the indexes that it is set up with.
Diagnostics check_cores_on_index(const matrix::ReleaseMatrix& release, const std::string& version,
                                 const std::string& index_url);

}  // namespace tebuild::publish
