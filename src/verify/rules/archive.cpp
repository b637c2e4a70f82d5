#include <fmt/core.h>

#include <set>

#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/verify/rules.hpp"

namespace tebuild::verify {
namespace {

constexpr const char* changed_after_build =
    "it was changed after it was built: download it again, or run `tebuild wheel`";

void check_row(const RecordRow& row, const binary::ZipMember& member, const std::string& hash,
               Report& report) {
  const std::string algorithm = row.hash.substr(0, row.hash.find('='));
  if (algorithm == "sha256") {
    const std::string unpadded = row.hash.substr(0, row.hash.find_last_not_of('=') + 1);
    if (!hash.empty() && unpadded != hash) {
      return report.add("record-hash", fmt::format("{} has {}, and RECORD says {}", row.path, hash, row.hash),
                        changed_after_build, {"differs", row.path});
    }
  } else if (algorithm.empty() || algorithm == "md5" || algorithm == "sha1") {
    report.add("record-hash", fmt::format("RECORD has no strong hash of {}", row.path),
               "`wheel unpack` and `wheel pack` write a RECORD with SHA-256", {"weak", row.path});
  } else {
    report.add(Severity::unverified, "record-hash",
               fmt::format("RECORD hashes {} with {}, and only sha256 is compared", row.path, algorithm), {},
               {algorithm, row.path});
  }
  if (!row.size.empty() && row.size != std::to_string(member.size)) {
    report.add("record-size",
               fmt::format("{} has {} bytes, and RECORD says {}", row.path, member.size, row.size),
               changed_after_build, {"differs", row.path});
  }
}

bool is_stem_of(const std::string& stem, const Metadata& metadata) {
  const std::size_t dash = stem.rfind('-');
  return dash != std::string::npos &&
         packaging::normalize_name(stem.substr(0, dash)) == packaging::normalize_name(metadata.name) &&
         is_same_version(stem.substr(dash + 1), metadata.version);
}

void check_folders(const Archive& archive, const Metadata& metadata, Report& report) {
  std::set<std::string> folders = {archive.stem() + ".dist-info"};
  for (const binary::ZipMember& member : archive.zip().members()) {
    const std::string top = member.name.substr(0, member.name.find('/'));
    if (top != member.name && top.ends_with(".data")) folders.insert(top);
  }
  for (const std::string& folder : folders) {
    if (is_stem_of(folder.substr(0, folder.rfind('.')), metadata)) continue;
    report.add("dist-info",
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

void check_wheel_file(const std::string& text, const packaging::WheelName& name, Report& report) {
  if (const std::string version = header_value(text, "Wheel-Version");
      !version.starts_with("1.") || !packaging::is_dotted_number(version)) {
    report.add("wheel-file",
               fmt::format("WHEEL has Wheel-Version \"{}\", and installers know only 1.x", version),
               fetch_again);
  }
  const std::string stated = sorted_tags(tags_in(text));
  if (const std::string named = sorted_tags(expand_tags(name)); stated != named) {
    report.add("tag-mismatch",
               fmt::format("the file name has the tags {}, and WHEEL has {}", named,
                           stated.empty() ? "none" : stated),
               "`tebuild tag WHEEL --out DIR` writes the file name's tags into WHEEL");
  }
  if (const std::string build = header_value(text, "Build"); build != name.build_tag) {
    report.add(
        "tag-mismatch",
        fmt::format("the file name has the build tag \"{}\", and WHEEL has \"{}\"", name.build_tag, build),
        "set it with `tebuild tag --build-tag`");
  }
}

}  // namespace

void check_record(const Archive& archive, const Record& record, const Strings& hashes, Report& report) {
  std::multimap<std::string_view, const RecordRow*> rows;
  for (const RecordRow& row : record) rows.emplace(row.path, &row);
  const std::string record_path = archive.info_path("RECORD");
  const std::vector<binary::ZipMember>& members = archive.zip().members();
  for (std::size_t i = 0; i < members.size(); ++i) {
    const binary::ZipMember& member = members[i];
    const auto [first, last] = rows.equal_range(member.name);
    if (!member.is_folder() && member.name != record_path && !archive.is_signature(member.name)) {
      if (first == last) {
        report.add("record-unlisted", member.name + " is not in RECORD", changed_after_build,
                   {"unlisted", "", member.name});
      }
      for (auto row = first; row != last; ++row) check_row(*row->second, member, hashes[i], report);
    }
    rows.erase(first, last);
  }
  for (const auto& [path, row] : rows) {
    report.add("record-missing", fmt::format("RECORD lists {}, which is not in the wheel", path),
               changed_after_build, {"missing", "", row->path});
  }
}

void check_layout(const Archive& archive, Subject& wheel) {
  check_folders(archive, wheel.metadata, wheel.report);
  check_wheel_file(archive.read_info("WHEEL"), wheel.name, wheel.report);
}

}  // namespace tebuild::verify
