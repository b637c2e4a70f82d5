#include <fmt/core.h>

#include <algorithm>

#include "tebuild/verify/rules.hpp"

namespace tebuild::verify {
namespace {

constexpr const char* retag_instead = "restore the file's name, and change it with `tebuild tag` instead";

void report_version_mismatch(const packaging::WheelName& name, const Metadata& metadata, const char* fix,
                             Report& report) {
  report.add("version-mismatch",
             fmt::format("the file name has version {}, and METADATA has {}", name.version, metadata.version),
             fix);
}

}  // namespace

void check_identity(const packaging::WheelName& name, const Metadata& metadata, Report& report) {
  if (packaging::normalize_name(name.name) != packaging::normalize_name(metadata.name)) {
    report.add("name-mismatch",
               fmt::format("the file is named {}, and METADATA says \"{}\"", name.name, metadata.name),
               retag_instead);
  }
  if (!packaging::parse_version(metadata.version)) {
    report.add("version-mismatch",
               fmt::format("METADATA has \"{}\", which is not a valid version", metadata.version),
               "give the project a `version` as PEP 440 describes");
  } else if (!is_same_version(packaging::public_version(name.version),
                              packaging::public_version(metadata.version))) {
    report_version_mismatch(name, metadata, retag_instead, report);
  }
}

void check_local_version(Subject& wheel) {
  if (wheel.expected.has_asset_name) return;
  const std::optional<packaging::Version> named = packaging::parse_version(wheel.name.version);
  const std::optional<packaging::Version> stated = packaging::parse_version(wheel.metadata.version);
  if (!named) {
    wheel.report.add(
        "local-version",
        fmt::format("{} is not a valid version, so pip and uv refuse the file under this name",
                    wheel.name.version),
        "publish it so only for an installer that renames it; `tebuild tag` writes an installable copy");
  } else if (stated && stated->local.empty() && !named->local.empty()) {
    const std::string local = packaging::local_version(wheel.name.version);
    wheel.report.add(
        "local-version",
        fmt::format("only the file name has +{}, so pip refuses the wheel from an index or --find-links",
                    local),
        fmt::format("tebuild tag WHEEL --local-version {} --out DIR", local));
  } else if (stated && named->local != stated->local) {
    report_version_mismatch(wheel.name, wheel.metadata, "set one with `tebuild tag --local-version`",
                            wheel.report);
  }
}

void check_requirement_syntax(Subject& wheel) {
  for (const std::string& line : wheel.metadata.requires_dist) {
    if (packaging::parse_requirement(line)) continue;
    wheel.report.add(
        "bad-requirement",
        fmt::format("Requires-Dist \"{}\" is not a valid requirement, so pip refuses the wheel", line),
        "correct it in the project's `dependencies`; `.*` and `+local` go only with == and !=, and a "
        "marker's values need quotes");
  }
}

void check_license_files(const Archive& archive, Subject& wheel) {
  for (const std::string& file : header_values(wheel.metadata.text, "License-File")) {
    // Before metadata 2.4, each build backend chose its own place.
    const Strings places = {"licenses/" + file, "license_files/" + file, file, base_name(file)};
    if (std::ranges::any_of(places,
                            [&](const std::string& place) { return archive.has(archive.info_path(place)); }))
      continue;
    wheel.report.add("license-file",
                     fmt::format("METADATA names the License-File {}, which is not in the wheel", file),
                     "correct the project's `license-files`", {"missing", "", file});
  }
}

}  // namespace tebuild::verify
