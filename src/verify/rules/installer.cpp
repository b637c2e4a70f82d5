#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>
#include <set>

#include "tebuild/packaging/wheel_tags.hpp"
#include "tebuild/verify/rules.hpp"

namespace tebuild::verify {
namespace {

constexpr std::size_t longest_file_name = 255;

bool is_utf8(const std::string& text) {
  try {
    return !nlohmann::json(text).dump().empty();
  } catch (const nlohmann::json::type_error&) {
    return false;
  }
}

/// Python's email parser ends a line at a lone carriage return too.
Strings lines_of_text(std::string_view text) {
  return split(replace_all(replace_all(text, "\r\n", "\n"), "\r", "\n"), '\n');
}

bool is_header_line(std::string_view line) {
  const auto ends_name = [](char c) { return c == ':' || c <= ' ' || c > '~'; };
  const auto* const end = std::ranges::find_if(line, ends_name);
  return line.starts_with(' ') || line.starts_with('\t') || line.starts_with("From ") ||
         (end != line.end() && *end == ':');
}

/// Installers take the first line that is no header for the start of the description, and read no field after
/// it.
void check_headers(const std::string& path, const std::string& text, const Strings& fields, Report& report) {
  const Strings lines = lines_of_text(text);
  const auto end = std::ranges::find_if_not(lines, is_header_line);
  const std::string read = join({lines.begin(), end}, "\n") + "\n";
  for (const std::string& field : fields) {
    if (header_values(read, field) == header_values(text, field)) continue;
    return report.add("bad-metadata",
                      fmt::format("line {} of {} is not a header, so installers do not read its {}",
                                  end - lines.begin() + 1, path, field),
                      "keep each of the project's metadata, such as its summary, on one line");
  }
  // pip compares the name with what follows it on its line.
  const auto name = std::find_if(
      lines.begin(), end, [](const std::string& line) { return lowercase(line).starts_with("name:"); });
  if (name == end || !contains(fields, "Name")) return;
  const std::string_view value =
      std::string_view(*name).substr(std::min(name->find_first_not_of(" \t", 5), name->size()));
  if (value != header_value(text, "Name") ||
      (name + 1 != end && std::isblank(static_cast<unsigned char>(name[1][0])) != 0))
    report.add("bad-metadata", fmt::format("the Name in {} has white space around it", path), fetch_again);
}

bool is_dotted_name(std::string_view text) {
  const auto is_letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c >= 0x80; };
  return !text.empty() && std::ranges::all_of(split(text, '.'), [&](const std::string& word) {
    return !word.empty() && std::ranges::all_of(word, is_letter);
  });
}

/// Why pip cannot write a script for `name = module:function [extras]`, or "".
std::string script_fault(std::string_view name, std::string_view value) {
  if (name.empty() || name == "." || name == ".." || name.size() > longest_file_name ||
      name.find_first_of(std::string_view("/[]\0", 4)) != std::string_view::npos) {
    return "its name cannot be that of a script";
  }
  if (const std::size_t open = value.find('['); open != std::string_view::npos) {
    const Strings extras = split(value.substr(open + 1, value.size() - open - 2), ',');
    const auto is_extra = [](const std::string& extra) {
      return packaging::is_distribution_name(trim(extra));
    };
    if (!value.ends_with(']') || extras.empty() || !std::ranges::all_of(extras, is_extra))
      return "its extras are malformed";
    value = trim(value.substr(0, open));
  }
  const std::size_t colon = value.find(':');
  const bool names_a_function = colon != std::string_view::npos && is_dotted_name(value.substr(0, colon)) &&
                                is_dotted_name(value.substr(colon + 1));
  return names_a_function ? "" : "a script needs MODULE:FUNCTION";
}

void check_entry_points(const std::string& path, const std::string& text, Report& report) {
  std::optional<std::string> group;
  for (const std::string& written : lines_of_text(text)) {
    const std::string_view line = trim(written);
    if (line.starts_with('[') && line.ends_with(']')) {
      const std::size_t first = std::min(line.find_first_not_of("[]"), line.size());
      group = line.substr(first, line.find_last_not_of("[]") + 1 - first);
      continue;
    }
    if (!group || line.empty() || line.starts_with('#')) continue;
    const std::size_t equals = line.find('=');
    std::string fault = equals == std::string_view::npos ? "it is not NAME = VALUE" : "";
    if (fault.empty() && (group == "console_scripts" || group == "gui_scripts"))
      fault = script_fault(trim(line.substr(0, equals)), trim(line.substr(equals + 1)));
    if (fault.empty()) continue;
    report.add("bad-metadata", fmt::format("pip refuses \"{}\" in {}: {}", line, path, fault),
               "correct the project's `scripts` or `entry-points`");
  }
}

/// Python's `splitlines`, with which pip reads RECORD and entry points, also ends a line at these.
bool has_other_line_ends(const std::string& text) {
  return contains_any(text, {"\v", "\f", "\x1C", "\x1D", "\x1E", "\u0085", "\u2028", "\u2029"});
}

/// Why pip has no place for a member, or "".
std::string path_fault(const std::string& member) {
  const Strings parts = split(member, '/');
  if (std::ranges::any_of(parts, [](const std::string& part) { return part.size() > longest_file_name; }))
    return fmt::format("has a name of more than {} bytes", longest_file_name);
  const Strings schemes = {"data", "headers", "platlib", "purelib", "scripts"};
  if (!parts[0].ends_with(".data") || (parts.size() > 2 && contains(schemes, parts[1]))) return "";
  return "starts with a .data name, and is not below one of " + listed(schemes);
}

}  // namespace

void check_tags(Subject& wheel) {
  if (const std::string fault = packaging::tag_fault(wheel.name); !fault.empty()) {
    wheel.report.add(
        "unsupported-tag", "no installer accepts it: " + fault,
        "give it tags that `pip debug --verbose` lists, such as cp313-cp313t for a free-threaded Python");
  } else if (wheel.pythons.empty() && !packaging::pythons_for(wheel.name).empty()) {
    wheel.report.add("requires-python",
                     fmt::format("it is tagged {}-{}, and Requires-Python {} excludes every such Python",
                                 wheel.name.python_tag, wheel.name.abi_tag, wheel.metadata.requires_python),
                     "correct the project's `requires-python`, or leave this Python out of the matrix");
  }
}

void check_info_files(const Archive& archive, Subject& wheel) {
  for (const std::string name : {"METADATA", "WHEEL", "RECORD", "entry_points.txt"}) {
    const std::string path = archive.info_path(name);
    if (!archive.has(path)) continue;
    const std::string text = archive.read_info(name);
    if (!is_utf8(text)) {
      wheel.report.add("bad-metadata", path + " is not UTF-8, so pip refuses the wheel",
                       "save the project's README and metadata as UTF-8");
    } else if (name == "METADATA") {
      check_headers(path, text, {"Name", "Version", "Requires-Python", "Requires-Dist"}, wheel.report);
    } else if (name == "WHEEL") {
      check_headers(path, text, {"Wheel-Version"}, wheel.report);
    } else if (has_other_line_ends(text)) {
      wheel.report.add("bad-metadata", path + " has a control character at which pip ends a line",
                       fetch_again);
    } else if (name == "entry_points.txt") {
      check_entry_points(path, text, wheel.report);
    }
  }
}

void check_install_paths(const Archive& archive, Subject& wheel) {
  std::set<std::string> files;
  for (const binary::ZipMember& member : archive.zip().members()) {
    if (member.is_folder()) continue;
    files.insert(installed_path(member.name));
    if (const std::string fault = path_fault(member.name); !fault.empty()) {
      wheel.report.add("install-path", fmt::format("{} {}, so pip refuses the wheel", member.name, fault),
                       "move or rename it", {fault, member.name});
    }
  }
  // pip writes these two itself.
  for (const char* name : {"INSTALLER", "REQUESTED"}) files.insert(installed_path(archive.info_path(name)));
  for (const std::string& file : files) {
    const auto inside = files.lower_bound(file + '/');
    if (inside == files.end() || !inside->starts_with(file + '/')) continue;
    wheel.report.add("install-path",
                     fmt::format("{} would be installed both as a file and as a folder",
                                 without_prefix(file, {site_packages, environment_folder})),
                     "move or rename one of them");
  }
}

}  // namespace tebuild::verify
