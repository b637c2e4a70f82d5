#include <fmt/core.h>

#include <algorithm>

#include "tebuild/model/framework.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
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

/// A project's own downloader may ask for a name that has the framework's version, with that one's `+`.
bool is_asset_version(const packaging::WheelName& name) {
  const Strings parts = split(name.version, '+');
  return parts.size() == 3 && packaging::parse_version(parts[0] + "+" + parts[1] + "." + parts[2]) &&
         std::ranges::any_of(model::frameworks(), [&](const model::Framework& framework) {
           return !framework_series_in(name, framework.name).empty();
         });
}

/// Whether some version meets all the clauses. It is enough to try those at and just above the bounds.
bool can_be_met(const packaging::Requirement& requirement) {
  Strings candidates = {"0"};
  for (const packaging::Specifier& clause : requirement.specifiers) {
    const std::string bound = replace_all(clause.version, ".*", "");
    if (!packaging::is_dotted_number(bound)) return true;  // between pre-releases there is no telling
    const std::size_t last = bound.rfind('.') + 1;
    if (bound.size() - last > 9) return true;
    const std::string next = bound.substr(0, last) + std::to_string(std::stoi(bound.substr(last)) + 1);
    candidates.insert(candidates.end(), {bound, bound + ".0.0.0.1", next});
  }
  return std::ranges::any_of(candidates, [&](const std::string& version) {
    return requirement.allows(*packaging::parse_version(version));
  });
}

/// pip must meet all that applies to one package, and the wheel is itself the only version of its own.
void check_requirements_agree(Subject& wheel) {
  std::map<std::string, packaging::Requirement> by_name;
  for (const packaging::Requirement& one : wheel.requirements) {
    if (one.marker.empty())
      std::ranges::copy(one.specifiers, std::back_inserter(by_name[one.name].specifiers));
  }
  const std::optional<packaging::Version> own = packaging::parse_version(wheel.metadata.version);
  for (const auto& [name, all] : by_name) {
    const bool is_own = name == wheel.distribution && own;
    if (is_own ? all.allows(*own) : can_be_met(all)) continue;
    wheel.report.add(
        "bad-requirement",
        fmt::format("it requires {}{}, which {}, so pip cannot install it", name, specifiers_of(all),
                    is_own ? "excludes the wheel itself" : "no version meets"),
        "correct the project's `dependencies`, or `requires`");
  }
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
  if (!named && !is_asset_version(wheel.name)) {
    wheel.report.add(
        "file-name",
        fmt::format("{} is not a valid version, so pip and uv refuse the file", wheel.name.version),
        "`tebuild tag` writes an installable copy");
  } else if (!named) {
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
    // PEP 825 adds markers, which only an installer of variants will meet.
    if (packaging::parse_requirement(line) || (!wheel.name.label.empty() && contains(line, "variant_")))
      continue;
    wheel.report.add(
        "bad-requirement",
        fmt::format("Requires-Dist \"{}\" is not a valid requirement, so pip refuses the wheel", line),
        "correct it in the project's `dependencies`; `.*` and `+local` go only with == and !=, and a "
        "marker's values need quotes");
  }
  check_requirements_agree(wheel);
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
