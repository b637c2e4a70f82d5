#include "tebuild/publish/github/records.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <tuple>

#include "tebuild/publish/one_commit.hpp"

namespace tebuild::publish {
namespace {

constexpr int records_format = 1;
constexpr std::size_t digest_length = 64;

/// Falls back on the replacement that an interrupted run did not get to rename.
std::string read_record(github::Repository& repository, const github::Assets& assets,
                        const std::string& name) {
  for (const std::string& candidate : {name, name + incoming_suffix}) {
    const github::Asset* asset = github::find_asset(assets, candidate);
    if (asset != nullptr && asset->whole) return repository.read(*asset);
  }
  return {};
}

/// The first account of the same build stays, so that a rerun changes nothing.
void note_build(model::Manifest& known, const model::Manifest& build) {
  const auto identity = [](const model::Manifest& manifest) {
    return std::tuple(manifest.sha256, commit_of(manifest), value_or_empty(manifest.source, "dirty"),
                      manifest.recipe, manifest.debug_symbols.sha256, manifest.row, manifest.serves,
                      manifest.record()[model::Input::settings]);
  };
  if (identity(known) != identity(build)) known = build;
}

[[noreturn]] void refuse_record(const char* name, const std::string& why) {
  throw Error(fmt::format("the release has a {} that {}", name, why),
              "rename or delete that asset on the release's page");
}

std::map<std::string, std::string> parse_checksums(const std::string& text) {
  std::map<std::string, std::string> checksums;
  for (const std::string& line : split(text, '\n')) {
    if (trim(line).empty()) continue;
    if (line.size() <= digest_length + 2 || line.find_first_not_of("0123456789abcdef") != digest_length) {
      refuse_record(checksums_asset, "is not in the format of sha256sum");
    }
    const fs::path file = trim(std::string_view(line).substr(digest_length + 2));
    checksums[file.filename()] = line.substr(0, digest_length);
  }
  return checksums;
}

void parse_manifests(const std::string& text, ReleaseRecords& records) {
  if (text.empty()) return;
  const auto json = nlohmann::ordered_json::parse(text, nullptr, false);
  if (!json.contains("format") || !json.contains("wheels")) refuse_record(manifest_asset, "is damaged");
  if (json["format"] != records_format) {
    throw Error(fmt::format("the release's {} is newer than this tebuild", manifest_asset),
                "upgrade tebuild");
  }
  if (json.contains("images") && json["images"].is_string()) records.images = json["images"];
  for (const auto& entry : json["wheels"]) {
    const model::Manifest manifest = model::parse_manifest(entry.dump(), manifest_asset);
    records.manifests[manifest.asset] = manifest;
  }
  for (const auto& entry : json.value("pypi", nlohmann::ordered_json::array()))
    records.note_on_pypi(model::parse_manifest(entry.dump(), manifest_asset));
}

}  // namespace

void ReleaseRecords::note(const std::string& name, const std::string& sha256, const model::Manifest* build) {
  checksums[name] = sha256;
  if (build != nullptr) note_build(manifests[name], *build);
  if (manifests.contains(name) && manifests.at(name).sha256 != sha256) manifests.erase(name);
}

void ReleaseRecords::note_on_pypi(const model::Manifest& build) { note_build(on_pypi[build.file], build); }

ReleaseRecords read_records(github::Repository& repository, const github::Assets& assets) {
  ReleaseRecords records{parse_checksums(read_record(repository, assets, checksums_asset))};
  parse_manifests(read_record(repository, assets, manifest_asset), records);
  const auto is_gone = [&](const auto& entry) { return github::find_asset(assets, entry.first) == nullptr; };
  std::erase_if(records.checksums, is_gone);
  std::erase_if(records.manifests, is_gone);
  return records;
}

std::string checksums_text(const ReleaseRecords& records) {
  std::string text;
  for (const auto& [name, digest] : records.checksums) text += fmt::format("{}  {}\n", digest, name);
  return text;
}

std::string manifest_text(const ReleaseRecords& records, const std::string& project, const std::string& tag) {
  nlohmann::ordered_json json = {{"format", records_format}, {"project", project}, {"tag", tag}};
  if (!records.images.empty()) json["images"] = records.images;
  json["wheels"] = nlohmann::ordered_json::array();
  for (const auto& [name, manifest] : records.manifests) {
    json["wheels"].push_back(nlohmann::ordered_json::parse(model::to_text(manifest)));
  }
  for (const auto& [name, manifest] : records.on_pypi)
    json["pypi"].push_back(nlohmann::ordered_json::parse(model::to_text(manifest)));
  return json.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + "\n";
}

}  // namespace tebuild::publish
