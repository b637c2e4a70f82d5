#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "tebuild/wheel/checks.hpp"

namespace tebuild::wheel {
namespace {

constexpr const char* changed_after_build =
    "the wheel was changed after it was built; download or build it again";
constexpr const char* retag_instead = "restore the file's name, and change it with `tebuild tag` instead";

void check_row(const RecordRow& row, const binary::ZipMember& member, const std::string& hash,
               Report& report) {
  const std::string algorithm = row.hash.substr(0, row.hash.find('='));
  if (algorithm == "sha256") {
    const std::string unpadded = row.hash.substr(0, row.hash.find_last_not_of('=') + 1);
    if (!hash.empty() && unpadded != hash) {
      return report.error("record-hash",
                          fmt::format("{} has {}, and RECORD says {}", row.path, hash, row.hash),
                          changed_after_build);
    }
  } else if (algorithm.empty() || algorithm == "md5" || algorithm == "sha1") {
    report.error("record-hash", fmt::format("RECORD has no strong hash of {}", row.path),
                 "build the wheel with a tool that records SHA-256");
  } else {
    report.add(Severity::unverified, "record-hash",
               fmt::format("RECORD hashes {} with {}, and only sha256 is compared", row.path, algorithm));
  }
  if (!row.size.empty() && row.size != std::to_string(member.size)) {
    report.error("record-size",
                 fmt::format("{} has {} bytes, and RECORD says {}", row.path, member.size, row.size),
                 changed_after_build);
  }
}

std::string spelled_alike(std::string_view version) {
  return model::normalize_version(version).value_or(lowercase(version));
}

bool is_stem_of(const std::string& stem, const Metadata& metadata) {
  const std::size_t dash = stem.rfind('-');
  return dash != std::string::npos &&
         model::normalize_name(stem.substr(0, dash)) == model::normalize_name(metadata.name) &&
         spelled_alike(stem.substr(dash + 1)) == spelled_alike(metadata.version);
}

void check_folders(const Archive& archive, const Metadata& metadata, Report& report) {
  std::set<std::string> folders = {archive.stem() + ".dist-info"};
  for (const binary::ZipMember& member : archive.zip().members()) {
    const std::string top = member.name.substr(0, member.name.find('/'));
    if (top != member.name && top.ends_with(".data")) folders.insert(top);
  }
  for (const std::string& folder : folders) {
    if (is_stem_of(folder.substr(0, folder.rfind('.')), metadata)) continue;
    report.error("dist-info",
                 fmt::format("the folder {} is not named for METADATA's {} {}", folder, metadata.name,
                             metadata.version),
                 "`tebuild tag` renames it");
  }
}

std::string sorted_tags(Strings tags) {
  for (std::string& tag : tags) tag = lowercase(tag);
  const std::set<std::string> unique(tags.begin(), tags.end());
  return join({unique.begin(), unique.end()}, ", ");
}

/// Some tools write the file name's dotted sets into one `Tag:` line.
Strings tags_in(const std::string& wheel_file) {
  Strings tags;
  for (const std::string& line : header_values(wheel_file, "Tag")) {
    const Strings parts = split(line, '-');
    const bool is_short_triple = parts.size() == 3 && line.size() < 256 && tags.size() < 1000;
    for (std::string& tag :
         is_short_triple ? expand_tags({"", "", "", parts[0], parts[1], parts[2]}) : Strings{line}) {
      tags.push_back(std::move(tag));
    }
  }
  return tags;
}

void check_wheel_file(const std::string& text, const model::WheelName& name, Report& report) {
  if (const std::string version = header_value(text, "Wheel-Version"); !version.starts_with("1.")) {
    report.error("wheel-file",
                 fmt::format("WHEEL has Wheel-Version \"{}\", and installers know only 1.x", version),
                 fetch_again);
  }
  const std::string stated = sorted_tags(tags_in(text));
  if (const std::string named = sorted_tags(expand_tags(name)); stated != named) {
    report.error("tag-mismatch",
                 fmt::format("the file name has the tags {}, and WHEEL has {}", named,
                             stated.empty() ? "none" : stated),
                 "`tebuild tag WHEEL --out DIR` writes the file name's tags into WHEEL");
  }
  if (const std::string build = header_value(text, "Build"); build != name.build_tag) {
    report.error(
        "tag-mismatch",
        fmt::format("the file name has the build tag \"{}\", and WHEEL has \"{}\"", name.build_tag, build),
        "set it with `tebuild tag --build-tag`");
  }
}

}  // namespace

Strings expand_tags(const model::WheelName& name) {
  Strings tags;
  for (const std::string& python : split(name.python_tag, '.')) {
    for (const std::string& abi : split(name.abi_tag, '.')) {
      for (const std::string& platform : split(name.platform_tag, '.')) {
        tags.push_back(fmt::format("{}-{}-{}", python, abi, platform));
      }
    }
  }
  return tags;
}

void check_record(const Archive& archive, const Record& record, const Strings& hashes, Report& report) {
  std::multimap<std::string_view, const RecordRow*> rows;
  for (const RecordRow& row : record) rows.emplace(row.path, &row);
  const std::string record_path = archive.info_path("RECORD");
  const std::vector<binary::ZipMember>& members = archive.zip().members();
  for (std::size_t i = 0; i < members.size(); ++i) {
    const binary::ZipMember& member = members[i];
    const auto [first, last] = rows.equal_range(member.name);
    if (!member.is_folder() && member.name != record_path && !archive.is_signature(member.name)) {
      if (first == last)
        report.error("record-unlisted", member.name + " is not in RECORD", changed_after_build);
      for (auto row = first; row != last; ++row) check_row(*row->second, member, hashes[i], report);
    }
    rows.erase(first, last);
  }
  for (const auto& [path, row] : rows) {
    report.error("record-missing", fmt::format("RECORD lists {}, which is not in the wheel", path),
                 changed_after_build);
  }
}

void check_identity(const model::WheelName& name, const Metadata& metadata, Report& report) {
  if (model::normalize_name(name.name) != model::normalize_name(metadata.name)) {
    report.error("name-mismatch",
                 fmt::format("the file is named {}, and METADATA says \"{}\"", name.name, metadata.name),
                 retag_instead);
  }
  if (!model::normalize_version(metadata.version)) {
    report.error("version-mismatch",
                 fmt::format("METADATA has \"{}\", which is no version", metadata.version),
                 "give the project a version as PEP 440 describes");
  } else if (spelled_alike(model::public_version(name.version)) !=
             spelled_alike(model::public_version(metadata.version))) {
    report.error(
        "version-mismatch",
        fmt::format("the file name has version {}, and METADATA has {}", name.version, metadata.version),
        retag_instead);
  }
}

void check_local_version(const model::WheelName& name, const Metadata& metadata, Report& report) {
  const std::string named = model::local_version(name.version);
  const std::string stated = model::local_version(metadata.version);
  const std::optional<std::string> normal = model::normalize_version(name.version);
  if (!normal) {
    report.add(
        Severity::warning, "local-version",
        fmt::format("{} is no valid version, so pip and uv refuse the file under this name", name.version),
        "publish it so only for an installer that renames it; `tebuild tag` writes an installable copy");
  } else if (stated.empty() && !named.empty()) {
    report.add(
        Severity::warning, "local-version",
        fmt::format("only the file name has +{}, so pip refuses the wheel from an index or --find-links",
                    named),
        fmt::format("tebuild tag WHEEL --local-version {} --out DIR", named));
  } else if (model::local_version(*normal) != model::local_version(spelled_alike(metadata.version))) {
    report.error(
        "version-mismatch",
        fmt::format("the file name has version {}, and METADATA has {}", name.version, metadata.version),
        "set one with `tebuild tag --local-version`");
  }
}

void check_layout(const Archive& archive, const model::WheelName& name, const Metadata& metadata,
                  Report& report) {
  check_folders(archive, metadata, report);
  check_wheel_file(archive.read_info("WHEEL"), name, report);
}

}  // namespace tebuild::wheel
