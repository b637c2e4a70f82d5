#include "tebuild/wheel/archive.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "tebuild/base/text.hpp"
#include "tebuild/binary/unpacker.hpp"

namespace tebuild::wheel {
namespace {

constexpr std::string_view info_suffix = ".dist-info";
constexpr std::uint64_t largest_info_file = 64 << 20;

binary::ZipArchive open_zip(const fs::path& file) {
  try {
    return binary::ZipArchive(file);
  } catch (const binary::LimitError& error) {
    Report(file).refuse("limit", error.what(), "split it into several wheels");
  } catch (const binary::FormatError& error) {
    Report(file).refuse("bad-zip", error.what(), fetch_again);
  }
}

/// Two spellings of one path would defeat the search for duplicates, so only the plain one is safe.
bool is_safe_path(std::string_view path) {
  const Strings parts = split(path, '/');
  const bool has_drive = path.size() > 2 && path.substr(1, 2) == ":/";
  return !parts.empty() && !has_drive && path.find_first_of(std::string_view("\\\0", 2)) == path.npos &&
         std::ranges::none_of(parts, [](const std::string& p) { return p.empty() || p == "." || p == ".."; });
}

void check_paths(const std::vector<binary::ZipMember>& members, Report& report) {
  std::set<std::string_view> files;
  std::set<std::string_view> folders;
  for (const binary::ZipMember& member : members) {
    const std::string_view name = member.name;
    if (!is_safe_path(name.substr(0, name.size() - (member.is_folder() ? 1 : 0)))) {
      report.add("unsafe-path", fmt::format("\"{}\" is not a plain path inside the wheel", name),
                 "do not install this wheel; build it again");
    } else if (!(member.is_folder() ? folders : files).insert(name).second) {
      report.add("duplicate-member", fmt::format("{} is in the archive twice", name),
                 "installers differ in which they take; build the wheel again");
    }
  }
  for (const std::string_view file : files) {
    const std::string as_folder = std::string(file) + '/';
    const auto inside = files.lower_bound(as_folder);
    if (inside != files.end() && inside->starts_with(as_folder)) {
      report.add("duplicate-member", fmt::format("{} is both a file and a folder", file), fetch_again);
    }
  }
}

std::string find_stem(const std::vector<binary::ZipMember>& members, Report& report) {
  std::set<std::string> found;
  for (const binary::ZipMember& member : members) {
    const std::string top = member.name.substr(0, member.name.find('/'));
    if (top.ends_with(info_suffix)) found.insert(top);
  }
  if (found.size() != 1) {
    report.refuse("dist-info",
                  found.empty()
                      ? "it has no .dist-info folder, so it is not a wheel"
                      : "it has several .dist-info folders: " + join({found.begin(), found.end()}, ", "),
                  "build the wheel again, in a clean folder");
  }
  return found.begin()->substr(0, found.begin()->size() - info_suffix.size());
}

}  // namespace

Archive::Archive(const fs::path& file) : file_(file), zip_(open_zip(file)) {
  Report report(file);
  check_paths(zip_.members(), report);
  stem_ = find_stem(zip_.members(), report);
  report.throw_if_errors();
}

std::string Archive::info_path(std::string_view name) const {
  return fmt::format("{}{}/{}", stem_, info_suffix, name);
}

bool Archive::has(std::string_view path) const {
  return std::ranges::find(zip_.members(), path, &binary::ZipMember::name) != zip_.members().end();
}

bool Archive::is_signature(std::string_view path) const {
  return path.starts_with(stem_) && (path == info_path("RECORD.jws") || path == info_path("RECORD.p7s"));
}

packaging::WheelName Archive::name() const {
  try {
    return packaging::parse_wheel_name(file_.filename().string());
  } catch (const Error& error) {
    Report(file_).refuse("file-name", error.what(), error.remedy());
  }
}

std::string Archive::read_info(std::string_view name) const {
  const std::string path = info_path(name);
  const auto member = std::ranges::find(zip_.members(), path, &binary::ZipMember::name);
  if (member == zip_.members().end()) Report(file_).refuse("dist-info", path + " is missing", fetch_again);
  if (member->size > largest_info_file) {
    Report(file_).refuse("limit",
                         fmt::format("{} is larger than the limit of {} MiB", path, largest_info_file >> 20));
  }
  try {
    std::string text;
    text.reserve(member->size);
    binary::Unpacker(zip_, *member).stream([&](std::string_view bytes) { text += bytes; });
    return text;
  } catch (const binary::FormatError& error) {
    Report(file_).refuse("bad-zip", path + ": " + error.what(), fetch_again);
  }
}

Record Archive::read_record() const {
  try {
    return parse_record(read_info("RECORD"));
  } catch (const binary::FormatError& error) {
    Report(file_).refuse("record", info_path("RECORD") + ": " + error.what(), fetch_again);
  }
}

}  // namespace tebuild::wheel
