#include "tebuild/publish/published_name.hpp"

#include "tebuild/model/names.hpp"
#include "tebuild/packaging/requirement.hpp"

namespace tebuild::publish {
namespace {

std::string package_and_version(const std::string& wheel_name) {
  Strings fields = split(wheel_name, '-');
  fields.resize(2);
  return packaging::normalize_name(fields[0]) + " " + packaging::normalize_name(fields[1]);
}

}  // namespace

std::string published_name(const model::Project& project, const model::Target& target,
                           const std::string& version, const model::Manifest* build) {
  model::Variables values = model::placeholders(project, target);
  if (build != nullptr) {
    model::Variables found = build->names;
    found.emplace("package", build->package);
    if (!target.recipe->package.empty()) found.erase("package");
    for (const auto& [key, value] : found) values[key] = value;
  }
  values["version"] = version;
  std::string name = model::asset_name(target, values);
  // Without an `asset` template, the tags and the spelling are the build backend's to choose.
  const bool backend_names_it =
      build != nullptr && target.recipe->asset.empty() && build->asset == build->file;
  if (backend_names_it &&
      (!name.ends_with(".whl") || package_and_version(name) == package_and_version(build->asset))) {
    return build->asset;
  }
  return name;
}

std::string version_in_file_name(const std::string& name) {
  const Strings parts = split(replace_all(name, ".tar.gz", ""), '-');
  if (parts.size() < 2) return {};
  return packaging::public_version(name.ends_with(".tar.gz") ? parts.back() : parts[1]);
}

}  // namespace tebuild::publish
