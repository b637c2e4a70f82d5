#include "tebuild/environment/lock_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tebuild/base/error.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::environment {
namespace {

constexpr int lock_format = 1;

bool is_plain_pin(const std::string& pin) {
  return !pin.empty() && pin.front() != '-' && printable(pin) == pin;
}

}  // namespace

Strings LockFile::pins_of(const std::string& key) const {
  const auto found = packages.find(key);
  return found == packages.end() ? Strings{} : found->second;
}

model::Variables LockFile::packages_for(const model::Record& built) const {
  model::Variables pinned;
  if (!built.contains(model::Input::packages)) return pinned;
  for (const auto& [key, used] : built.at(model::Input::packages)) {
    if (packages.contains(key)) pinned[key] = model::packages_text(packages.at(key));
    for (const auto& [arch, image] : base_images) {
      if (key == base_image_key(model::parse_arch(arch).value_or(model::Arch::x86_64))) pinned[key] = image;
    }
  }
  return pinned;
}

fs::path lock_path(const fs::path& release_file) { return fs::path(release_file).replace_extension(".lock"); }

LockFile read_lock(const fs::path& path) {
  if (!fs::exists(path)) return {};
  const auto damaged = [&](std::string_view why) {
    return Error(fmt::format("{} is not a lock file: {}", path.string(), why),
                 "remove it and run `tebuild lock`");
  };
  try {
    const auto json = nlohmann::json::parse(sys::read_file(path));
    if (const int format = json.at("format"); format > lock_format) {
      throw Error(fmt::format("{} has format {}, which is newer than this tebuild", path.string(), format),
                  "upgrade tebuild");
    }
    LockFile lock{json.at("base_images"), json.at("packages")};
    for (const auto& [key, pins] : lock.packages) {
      if (!std::ranges::all_of(pins, is_plain_pin))
        throw damaged(printable(key) + " has an entry that is not a package");
    }
    return lock;
  } catch (const nlohmann::json::exception& error) {
    throw damaged(error.what());
  }
}

void write_lock(const fs::path& path, const LockFile& lock) {
  const nlohmann::ordered_json json = {
      {"format", lock_format}, {"base_images", lock.base_images}, {"packages", lock.packages}};
  sys::write_file(path, json.dump(2) + "\n");
}

}  // namespace tebuild::environment
