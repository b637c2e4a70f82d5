#pragma once

#include <optional>
#include <string>

#include "tebuild/model/manifest.hpp"

/// The version that a command takes the project to have before any build has said so. Each is "" where that
/// cannot be told.
namespace tebuild::publish {

/// That of a tag or ref which fits `project.tag`.
std::string tagged_version(const model::Project& project, const std::string& ref);
/// That of the source, or of the source at `ref`: from its metadata, its tag, or else a version file.
std::string planned_version(model::Project project, const std::string& ref = {});

/// The manifest that `tebuild wheel` wrote last in its output folder.
std::optional<model::Manifest> last_build_in(const fs::path& out);

}  // namespace tebuild::publish
