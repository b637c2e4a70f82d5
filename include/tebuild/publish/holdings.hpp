#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "tebuild/model/manifest.hpp"

namespace tebuild::publish {

/// A target's file, where a release has it.
struct PublishedCopy {
  std::string file;  // its installable name
  std::string url;
  std::string sha256;  // "" where the destination does not say
  std::optional<model::Manifest> build;
  /// Downloads it to a path. Without this, `url` needs no token.
  std::function<void(const fs::path&)> download;
};

/// What one destination can do for one target of a release that is out.
struct Holding {
  std::optional<PublishedCopy> copy;
  std::string closed;  // why the destination takes no new file for it, or ""
};

struct Holdings {
  std::map<model::PublishTo, std::map<std::string, Holding>> at;  // by destination and id
  std::map<std::string, model::Manifest> forwarded;               // as in `Inventory`
};

}  // namespace tebuild::publish
