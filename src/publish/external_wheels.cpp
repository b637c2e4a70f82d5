#include <algorithm>
#include <memory>

#include "tebuild/packaging/wheel_name.hpp"
#include "tebuild/publish/wheel_set.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::publish {
namespace {

/// A wheel goes where the release file's wheels of the same package go.
std::shared_ptr<const model::Recipe> recipe_for_package(const std::vector<BuiltWheel>& built,
                                                        const std::string& package) {
  for (const BuiltWheel& each : built) {
    if (!each.target.is_companion() &&
        packaging::normalize_name(each.manifest.package) == packaging::normalize_name(package))
      return each.target.recipe;
  }
  return std::make_shared<model::Recipe>(model::Recipe{.name = package});
}

}  // namespace

std::vector<BuiltWheel> read_external_wheels(const fs::path& folder, const std::vector<BuiltWheel>& built) {
  std::vector<BuiltWheel> wheels;
  std::error_code no_such_folder;
  for (const auto& entry : fs::recursive_directory_iterator(folder, no_such_folder)) {
    // A build leaves a wheel that failed its checks in `rejected`.
    if (entry.path().extension() != ".whl" || entry.path().parent_path().filename() == "rejected") continue;
    const std::string file = entry.path().filename();
    const packaging::WheelName name = packaging::parse_wheel_name(file);
    const std::string& own_version = built.empty() ? name.version : built.front().manifest.version;
    const bool is_of_release =
        packaging::public_version(name.version) == packaging::public_version(own_version);
    wheels.push_back({.target = {.id = file, .recipe = recipe_for_package(built, name.name)},
                      .manifest = {.id = file,
                                   .package = name.name,
                                   .version = is_of_release ? own_version : name.version,
                                   .file = file,
                                   .asset = file,
                                   .sha256 = sys::sha256_of_file(entry.path()),
                                   .size = entry.file_size()},
                      .file = entry.path(),
                      .is_external = true});
  }
  if (wheels.empty()) {
    throw Error(printable(folder.string()) + " contains no wheel",
                "check --extra; in a workflow, check the job's `artifacts` pattern");
  }
  std::ranges::sort(wheels, {}, &BuiltWheel::file);
  return wheels;
}

}  // namespace tebuild::publish
