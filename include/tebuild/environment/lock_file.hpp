#pragma once

#include <map>
#include <string>

#include "tebuild/base/text.hpp"
#include "tebuild/model/record.hpp"

namespace tebuild::environment {

/// The exact packages of every layer and part, under the key of its definition.
struct LockFile {
  model::Variables base_images;  // by arch: NAME@DIGEST, or the id of one that has no registry
  std::map<std::string, Strings> packages;

  /// Whether the base image of this arch is pinned by an id, which no other engine can pull.
  bool has_local_base(const std::string& arch) const {
    return base_images.contains(arch) && !contains(base_images.at(arch), "@");
  }
  Strings pins_of(const std::string& key) const;
  /// What it pins now under the keys of a build's packages, as a record has them.
  model::Variables packages_for(const model::Record& built) const;
};

/// The key of a base image among a record's packages.
inline std::string base_image_key(model::Arch arch) { return "base-" + name_of(arch) + "-image"; }

/// tebuild.lock for tebuild.yaml.
fs::path lock_path(const fs::path& release_file);
/// A file that does not exist is an empty lock.
LockFile read_lock(const fs::path& path);
void write_lock(const fs::path& path, const LockFile& lock);

}  // namespace tebuild::environment
