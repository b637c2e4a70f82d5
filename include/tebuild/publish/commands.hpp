#pragma once

#include <map>
#include <optional>
#include <string>

#include "tebuild/github/api.hpp"
#include "tebuild/publish/audit.hpp"
#include "tebuild/publish/publish.hpp"

/// The three forms of `tebuild publish`, over the destinations that the release file names.
namespace tebuild::publish {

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

}  // namespace tebuild::publish
