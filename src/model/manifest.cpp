#include "tebuild/model/manifest.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace tebuild::model {
namespace {

constexpr int manifest_format = 1;

bool is_plain_file_name(const std::string& name) {
  return !name.empty() && name != "." && name != ".." && !contains(name, "/");
}

}  // namespace

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Check, name, result, detail)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Manifest, id, wheel, row, serves, package, version, file,
                                                asset, sha256, size, names, rehearsal, method, inputs, recipe,
                                                source, images, tools, usage, gpu_target_changes, checks)

std::string to_text(const Manifest& manifest) {
  nlohmann::json json = manifest;
  json["format"] = manifest_format;
  return json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

Manifest parse_manifest(std::string_view text, const std::string& origin) {
  try {
    const auto json = nlohmann::json::parse(text);
    if (const int format = json.at("format"); format > manifest_format) {
      throw Error(ExitCode::failed,
                  fmt::format("{} has format {}, which is newer than this tebuild", origin, format),
                  "upgrade tebuild");
    }
    for (const char* key : {"id", "wheel", "package", "version", "file", "asset", "sha256", "size", "checks"})
      json.at(key);
    Manifest manifest = json;
    if (!is_plain_file_name(manifest.file) || !is_plain_file_name(manifest.asset)) {
      throw Error(ExitCode::failed, origin + " names a file outside its folder", "build that target again");
    }
    return manifest;
  } catch (const nlohmann::json::exception& error) {
    throw Error(ExitCode::failed, fmt::format("{} is not a manifest: {}", origin, error.what()),
                "build that target again");
  }
}

}  // namespace tebuild::model
