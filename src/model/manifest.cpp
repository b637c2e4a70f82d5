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

std::string to_text(const Manifest& manifest) {
  nlohmann::ordered_json json = {{"format", manifest_format},   {"id", manifest.id},
                                 {"wheel", manifest.wheel},     {"row", manifest.row},
                                 {"package", manifest.package}, {"version", manifest.version},
                                 {"file", manifest.file},       {"asset", manifest.asset},
                                 {"sha256", manifest.sha256},   {"size", manifest.size},
                                 {"names", manifest.names},     {"method", manifest.method},
                                 {"inputs", manifest.inputs},   {"source", manifest.source},
                                 {"images", manifest.images},   {"tools", manifest.tools},
                                 {"usage", manifest.usage},     {"checks", nlohmann::ordered_json::array()}};
  for (const Check& check : manifest.checks) {
    json["checks"].push_back({{"name", check.name}, {"result", check.result}, {"detail", check.detail}});
  }
  return json.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + "\n";
}

Manifest parse_manifest(std::string_view text, const std::string& origin) {
  try {
    const auto json = nlohmann::ordered_json::parse(text);
    if (const int format = json.at("format"); format > manifest_format) {
      throw Error(ExitCode::failed,
                  fmt::format("{} has format {}, which is newer than this tebuild", origin, format),
                  "upgrade tebuild");
    }
    Manifest manifest{.id = json.at("id"),
                      .wheel = json.at("wheel"),
                      .row = json.value("row", Variables{}),
                      .package = json.at("package"),
                      .version = json.at("version"),
                      .file = json.at("file"),
                      .asset = json.at("asset"),
                      .sha256 = json.at("sha256"),
                      .size = json.at("size"),
                      .names = json.value("names", Variables{}),
                      .method = json.value("method", ""),
                      .inputs = json.value("inputs", ""),
                      .source = json.value("source", Variables{}),
                      .images = json.value("images", Variables{}),
                      .tools = json.value("tools", Variables{}),
                      .usage = json.value("usage", Variables{})};
    for (const auto& check : json.at("checks")) {
      manifest.checks.push_back({check.at("name"), check.at("result"), check.value("detail", "")});
    }
    if (!is_plain_file_name(manifest.file) || !is_plain_file_name(manifest.asset)) {
      throw Error(ExitCode::failed, origin + " names a file outside its folder", "build that target again");
    }
    return manifest;
  } catch (const nlohmann::ordered_json::exception& error) {
    throw Error(ExitCode::failed, fmt::format("{} is no manifest: {}", origin, error.what()),
                "build that target again");
  }
}

}  // namespace tebuild::model
