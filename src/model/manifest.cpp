#include "tebuild/model/manifest.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "tebuild/base/sha256.hpp"

namespace tebuild::model {
namespace {

constexpr int manifest_format = 1;

bool is_plain_file_name(const std::string& name) {
  return !name.empty() && name != "." && name != ".." && !contains(name, "/");
}

}  // namespace

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Check, name, result, detail)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(GpuSupport, sm, driver, from_ptx, is_partial)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(TestedGpu, name, sm, driver, stand_in)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(TestRecord, runner, sha256, cores, settings, passed, failure,
                                                gpu, checks)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(DebugSymbols, file, sha256, size)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Manifest, id, wheel, row, serves, package, version, file,
                                                asset, sha256, size, names, debug_symbols, rehearsal, method,
                                                inputs, recipe, source, made_from, images, tools, usage,
                                                gpu_target_changes, gpus, tests, checks)

Record Manifest::record() const {
  Record all = record_of_row(row, serves);
  if (row.empty()) all.erase(Input::row);
  if (!source.empty()) all[Input::source] = source;
  if (!recipe.empty()) all[Input::recipe] = {{"", recipe}};
  for (const auto& [kind, values] : made_from) {
    if (const std::optional<Input> input = parse_enum<Input>(kind)) all[*input] = values;
  }
  return all;
}

void Manifest::set_record(const Record& record) {
  for (const auto& [input, values] : record) {
    if (input > Input::recipe) made_from[name_of(input)] = values;
  }
  inputs = sha256_hex(nlohmann::json(record).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

std::string to_text(const TestRecord& record) {
  nlohmann::json json = record;
  json["format"] = manifest_format;
  return json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

TestRecord parse_test_record(std::string_view text, const std::string& origin) {
  try {
    const auto json = nlohmann::json::parse(text);
    if (json.at("format") != manifest_format)
      throw Error(origin + " is newer than this tebuild", "upgrade tebuild");
    return json;
  } catch (const nlohmann::json::exception& error) {
    throw Error(fmt::format("{} is not the record of a test: {}", origin, error.what()),
                "remove it, and run `tebuild test` again");
  }
}

std::string to_text(const Manifest& manifest) {
  nlohmann::json json = manifest;
  json["format"] = manifest_format;
  if (manifest.debug_symbols.file.empty()) json.erase("debug_symbols");
  if (!manifest.variant.empty()) json["variant"] = manifest.variant;
  json["findings"] = nlohmann::json::array();
  for (const Diagnostic& finding : manifest.findings)
    json["findings"].push_back({{"rule", finding.rule}, {"message", finding.message}, {"fix", finding.fix}});
  return json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

Manifest parse_manifest(std::string_view text, const std::string& origin) {
  try {
    const auto json = nlohmann::json::parse(text);
    if (const int format = json.at("format"); format > manifest_format) {
      throw Error(fmt::format("{} has format {}, which is newer than this tebuild", origin, format),
                  "upgrade tebuild");
    }
    for (const char* key : {"id", "wheel", "package", "version", "file", "asset", "sha256", "size", "checks"})
      json.at(key);
    Manifest manifest = json;
    manifest.variant = json.value("variant", manifest.variant);
    for (const nlohmann::json& finding : json.value("findings", nlohmann::json::array()))
      manifest.findings.push_back(
          {Severity::warning, {}, finding.at("rule"), finding.at("message"), finding.at("fix")});
    if (!is_plain_file_name(manifest.file) || !is_plain_file_name(manifest.asset) ||
        contains(manifest.debug_symbols.file, "/")) {
      throw Error(origin + " names a file outside its folder", "build that target again");
    }
    return manifest;
  } catch (const nlohmann::json::exception& error) {
    throw Error(fmt::format("{} is not a manifest: {}", origin, error.what()), "build that target again");
  }
}

}  // namespace tebuild::model
