#include "tebuild/wheel/tag.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <ctime>
#include <map>
#include <set>

#include "tebuild/base/log.hpp"
#include "tebuild/binary/zip_writer.hpp"
#include "tebuild/model/nightly.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/signals.hpp"
#include "tebuild/wheel/requires_dist.hpp"
#include "tebuild/wheel/variant_properties.hpp"

namespace tebuild::wheel {
namespace {

void require_valid(bool valid, const char* what, const std::string& value, const char* example) {
  if (valid) return;
  throw Error(ExitCode::usage, fmt::format("\"{}\" is not a valid {}", printable(value), what),
              fmt::format("write it like {}", example));
}

std::string chosen_tags(const std::string& asked, const std::string& present, const char* what,
                        const char* example) {
  if (asked.empty()) return present;
  require_valid(packaging::is_tag_set(asked), what, asked, example);
  const Strings tags = split(lowercase(asked), '.');
  const std::set<std::string> sorted(tags.begin(), tags.end());
  return join({sorted.begin(), sorted.end()}, ".");
}

/// Unless it is changed, the version is the file name's, or METADATA's if that of the name cannot be
/// installed.
std::string chosen_version(const TagChange& change, const packaging::WheelName& old,
                           const Metadata& metadata) {
  if (!change.local_version) {
    const bool take_name = contains(old.version, "+") && packaging::normalize_version(old.version);
    const auto normal = packaging::normalize_version(take_name ? old.version : metadata.version);
    return normal.value_or(packaging::public_version(old.version));
  }
  const std::string local = change.local_version->substr(change.local_version->starts_with('+') ? 1 : 0);
  const auto version = packaging::normalize_version(packaging::public_version(old.version) +
                                                    (local.empty() ? "" : "+" + local));
  require_valid(version.has_value(), "local version", local,
                "cu13torch2.11: letters, digits and dots, and no second +");
  return version.value_or("");
}

/// The texts of the `.dist-info` files that tagging writes, by path. An empty one removes its file.
using Texts = std::map<std::string, std::string>;

std::string rewrite_metadata(const Metadata& metadata, const TagChange& change,
                             const packaging::WheelName& name) {
  const bool keeps_name = packaging::normalize_name(metadata.name) == packaging::normalize_name(name.name);
  const std::string package = !change.name.empty() ? change.name : keeps_name ? metadata.name : name.name;
  std::string text = with_requirements(metadata, change.requirements.value_or(metadata.requires_dist),
                                       package, name.version);
  if (package != metadata.name) text = with_header(text, "Name", {package});
  return is_same_version(metadata.version, name.version) ? text
                                                         : with_header(text, "Version", {name.version});
}

std::string rewrite_wheel_file(std::string text, const packaging::WheelName& old,
                               const packaging::WheelName& name) {
  const Strings tags = expand_tags(name);
  if (!std::ranges::is_permutation(tags, header_values(text, "Tag"))) text = with_header(text, "Tag", tags);
  text = with_header(text, "Build", name.build_tag.empty() ? Strings{} : Strings{name.build_tag});
  if (old.platform_tag == "any" && name.platform_tag != "any")
    text = with_header(text, "Root-Is-Purelib", {"false"});
  return text;
}

/// Only the wheel's own `.dist-info` and `.data` folders have its name. Another `.data` is a plain folder to
/// uv.
std::string renamed(const std::string& path, const Archive& archive, const packaging::WheelName& name) {
  const std::size_t slash = path.find('/');
  if (slash == std::string::npos) return path;
  const std::string top = path.substr(0, slash);
  const bool is_data = top.ends_with(".data") && contains(top, "-") &&
                       packaging::normalize_name(top.substr(0, top.rfind('-'))) ==
                           packaging::normalize_name(archive.stem().substr(0, archive.stem().rfind('-')));
  if (!is_data && !top.ends_with(".dist-info")) return path;
  return fmt::format("{}-{}{}", name.name, name.version, path.substr(top.rfind('.')));
}

std::string rewrite_record(const Archive& archive, Texts texts, const packaging::WheelName& name) {
  const std::string own_path = archive.info_path("RECORD");
  Record record;
  for (const RecordRow& row : archive.read_record()) {
    if (row.path == own_path || archive.is_signature(row.path)) continue;
    const std::string path = renamed(row.path, archive, name);
    const auto text = texts.extract(row.path);
    if (!text.empty() && text.mapped().empty()) continue;
    record.push_back(text.empty() ? RecordRow{path, row.hash, row.size} : record_row(path, text.mapped()));
  }
  for (const auto& [path, text] : texts) {
    if (!text.empty()) record.push_back(record_row(renamed(path, archive, name), text));
  }
  record.push_back({renamed(own_path, archive, name), "", ""});
  return to_csv(record);
}

/// Gives every member the time of SOURCE_DATE_EPOCH, if that is set, within the years that zip has.
void apply_source_date(std::vector<binary::ZipCopy>& members) {
  const std::string text = sys::environment("SOURCE_DATE_EPOCH");
  if (text.empty()) return;
  std::time_t seconds = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seconds);
  require_valid(error == std::errc{} && *end == '\0', "SOURCE_DATE_EPOCH", text,
                "1700000000, in seconds since 1970");
  constexpr std::time_t start_of_1980 = 315'532'800, end_of_2107 = 4'354'819'198;
  seconds = std::clamp(seconds, start_of_1980, end_of_2107);
  std::tm date{};
  gmtime_r(&seconds, &date);
  for (binary::ZipCopy& member : members) {
    member.dos_date =
        static_cast<std::uint16_t>((date.tm_year - 80) << 9 | (date.tm_mon + 1) << 5 | date.tm_mday);
    member.dos_time = static_cast<std::uint16_t>(date.tm_hour << 11 | date.tm_min << 5 | date.tm_sec / 2);
  }
}

std::vector<binary::ZipCopy> plan_members(const Archive& archive, const Texts& texts,
                                          const packaging::WheelName& name) {
  std::vector<binary::ZipCopy> members;
  for (const binary::ZipMember& member : archive.zip().members()) {
    if (archive.is_signature(member.name)) {
      log::warning("{} is left out, since it signs the old RECORD", printable(member.name));
      continue;
    }
    const auto add = [&](const std::string& path) {
      const auto text = texts.find(path);
      if (text != texts.end() && text->second.empty()) return;
      members.push_back(
          {&member, renamed(path, archive, name), std::nullopt, member.dos_time, member.dos_date});
      if (text != texts.end()) members.back().text = text->second;
    };
    add(member.name);
    // A new variant.json follows WHEEL, and takes its mode and time.
    const std::string variant = archive.info_path(variant_file_name);
    if (member.name == archive.info_path("WHEEL") && texts.contains(variant) && !archive.has(variant))
      add(variant);
  }
  apply_source_date(members);
  return members;
}

void write_wheel(const Archive& archive, const std::vector<binary::ZipCopy>& members, const fs::path& path) {
  if (path.has_parent_path()) fs::create_directories(path.parent_path());
  sys::AtomicFile file(path);
  try {
    binary::write_zip(archive.zip(), members, [&](std::uint64_t offset, std::string_view bytes) {
      sys::throw_if_interrupted();
      if (lseek(file.descriptor(), static_cast<off_t>(offset), SEEK_SET) < 0)
        sys::throw_file_error("write", path);
      file.write(bytes);
    });
  } catch (const binary::FormatError& error) {
    Report(archive.file()).refuse("bad-zip", error.what(), fetch_again);
  }
  file.commit();
}

}  // namespace

packaging::WheelName tagged_name(const packaging::WheelName& old, const Metadata& metadata,
                                 const TagChange& change) {
  packaging::WheelName name = old;
  if (!change.name.empty()) {
    require_valid(packaging::is_distribution_name(change.name), "name", change.name, "demo_cu13");
    name.name = packaging::normalize_name(change.name);
  }
  name.version = model::with_dev_number(chosen_version(change, old, metadata), change.dev_number);
  name.build_tag = change.build_tag.value_or(old.build_tag);
  require_valid(name.build_tag.empty() || packaging::is_build_tag(name.build_tag), "build tag",
                name.build_tag, "1 or 2fix: it starts with a digit");
  name.label = change.variant.value_or(old.label);
  require_valid(name.label.empty() || packaging::is_variant_label(name.label), "label", name.label,
                "hopper or sm90: lowercase letters, digits, _ and dots");
  name.python_tag = chosen_tags(change.python_tag, old.python_tag, "Python tag", "py3 or cp312");
  name.abi_tag = chosen_tags(change.abi_tag, old.abi_tag, "ABI tag", "none, abi3 or cp312");
  name.platform_tag =
      chosen_tags(change.platform_tag, old.platform_tag, "platform tag", "manylinux_2_28_x86_64, or auto");
  require_valid(!change.python_tag.starts_with("cp") || !change.python_tag.ends_with('t'), "Python tag",
                change.python_tag, "cp313, with the ABI tag cp313t");
  return name;
}

fs::path write_tagged(const Archive& archive, const packaging::WheelName& name, const TagChange& change,
                      const fs::path& folder) {
  const fs::path& input = archive.file();
  const Metadata metadata = parse_metadata(archive.read_info("METADATA"));
  const std::string wheel_file = archive.read_info("WHEEL");
  Texts old_texts = {{archive.info_path("METADATA"), metadata.text},
                     {archive.info_path("WHEEL"), wheel_file}};
  Texts texts = {{archive.info_path("METADATA"), rewrite_metadata(metadata, change, name)},
                 {archive.info_path("WHEEL"), rewrite_wheel_file(wheel_file, archive.name(), name)}};
  if (change.variant) {
    old_texts[archive.info_path(variant_file_name)] = variant_file_in(archive);
    texts[archive.info_path(variant_file_name)] =
        name.label.empty()
            ? ""
            : variant_file(name.label, derive_properties(archive, name.label, change.sm, change.cores));
  }
  fs::path output = folder / to_string(name);
  if (std::error_code missing; fs::equivalent(input, output, missing)) {
    if (texts == old_texts && archive.stem() == name.name + "-" + name.version) return output;
    throw Error(ExitCode::usage, fmt::format("the new wheel would replace {}", printable(input.string())),
                "name another folder with --out");
  }
  texts.emplace(archive.info_path("RECORD"), rewrite_record(archive, texts, name));
  write_wheel(archive, plan_members(archive, texts, name), output);
  return output;
}

}  // namespace tebuild::wheel
