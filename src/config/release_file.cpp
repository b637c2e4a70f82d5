#include "tebuild/config/release_file.hpp"

#include <fmt/core.h>

#include "tebuild/config/file_reader.hpp"
#include "tebuild/config/waivers.hpp"
#include "tebuild/model/wheel_rules.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::config {
namespace {

void check_format(FileReader& reader, const Node& node) {
  if (node.text == "1" || node.text == "1.0") return;
  if (packaging::is_dotted_number(node.text) && packaging::numbers_less("1", node.text)) {
    reader.findings.refuse(
        node, "newer-format",
        fmt::format("format {} is newer than this tebuild, which reads format 1", node.text),
        "upgrade tebuild");
  }
  reader.findings.error(node, "bad-value", fmt::format("there is no format \"{}\"", node.text),
                        "write `format: 1`");
}

Strings read_excluded_paths(FileReader& reader, const Node& list) {
  Strings patterns;
  for (const Node* item : reader.items(list)) {
    const std::string text = reader.text(*item);
    Strings names = split(text, '/');
    std::erase_if(names, [](const std::string& name) { return name.empty() || name == "."; });
    if (names.empty() || text.starts_with('/') || text.starts_with('!') || contains(names, "..")) {
      reader.findings.error(
          *item, "bad-value", fmt::format("\"{}\" is not a path inside the source", text),
          "write `exclude` entries from the source's folder, such as tests/data or docs/*.png");
    } else {
      patterns.push_back(join(names, "/"));
    }
  }
  return patterns;
}

void read_project(FileReader& reader, const Node& section) {
  model::Project& project = reader.file.project;
  for (const auto& [key, value] :
       reader.fields(section, "`project`", {"name", "source", "exclude", "repository", "tag"})) {
    if (key->text == "exclude") {
      project.exclude = read_excluded_paths(reader, *value);
      continue;
    }
    const std::string text = reader.text(*value);
    if (text.empty()) continue;
    if (key->text == "name") project.name = text;
    if (key->text == "source") project.source = text;
    if (key->text == "tag") {
      project.tag = read_template(reader, text, *value, {"version", "project"}).text();
    }
    if (key->text != "repository") continue;
    project.repository = text;
    const Strings parts = split(text, '/');
    if (parts.size() != 2 || contains(parts, "") || text.find_first_of(" :@?#\n") != std::string::npos) {
      reader.findings.error(*value, "bad-value", fmt::format("\"{}\" is not a repository", text),
                            "write it as OWNER/NAME");
    }
  }
}

/// The parts that declare keys, which conditions and templates may then use.
void read_profile_tuples(FileReader& reader, const Node& section) {
  static const Strings keys = {"only", "set",         "wheels",        "tuples",
                               "tag",  "dev_version", "local_version", "publish_to"};
  for (const auto& [name, body] : reader.fields(section, "`profiles`")) {
    if (!reader.is_name(*name)) continue;
    Profile& profile = reader.file.profiles.emplace_back(Profile{name->text, name});
    for (const auto& [key, value] : reader.fields(*body, "a profile", keys)) {
      if (key->text == "tuples") profile.tuples = read_tuples(reader, *value);
    }
  }
}

void read_profile_selection(FileReader& reader, const Node& body, Profile& profile) {
  read_profile_settings(reader, body, profile);
  if (const Node* only = body.find("only")) profile.only = read_condition(reader, *only, false);
  if (const Node* set = body.find("set")) {
    for (const Node::Field& field : set->fields) {
      if (!reader.file.spelling_of(field.key->text).empty()) continue;
      reader.findings.error(*field.key, "unknown-key",
                            fmt::format("unknown key \"{}\": no tuple has it", field.key->text),
                            suggest(field.key->text, reader.file.key_names(), "the keys are"));
    }
    profile.set = read_axes(reader, *set, "`set`");
  }
  if (const Node* wheels = body.find("wheels")) profile.wheels = read_wheel_names(reader, *wheels);
}

void read_waive(FileReader& reader, const Node& section) {
  const Strings wheel_rules = model::waivable_wheel_rules();
  for (const Node* item : reader.items(section)) {
    if (!item->is_map()) reader.file.waived.push_back(reader.text(*item));
    if (item->is_map() || contains(wheel_rules, item->text)) {
      const model::Waiver& waiver = reader.file.wheel_waivers.emplace_back(read_wheel_waiver(reader, *item));
      for (WheelEntry& wheel : reader.file.wheels) wheel.recipe.waive.push_back(waiver);
    } else if (!contains(waivable_rules(), item->text)) {
      const bool means_wheel_rule = !closest(item->text, wheel_rules).empty();
      reader.findings.error(*item, "bad-value",
                            fmt::format("\"{}\" is not a rule that can be waived", item->text),
                            suggest(item->text, means_wheel_rule ? wheel_rules : waivable_rules(),
                                    "beside those of `verify`, the rules that can are"));
    }
  }
}

/// Tuples are read before wheels, and the values of a framework's key have a spelling of their own.
void find_frameworks(ReleaseFile& file, const Node* wheel) {
  if (wheel == nullptr) return;
  const Node* named = wheel->find("framework");
  const std::string& name = model::framework_named(named == nullptr ? "" : lowercase(named->text)).name;
  if (!file.knows(name)) file.frameworks.push_back(name);
  find_frameworks(file, wheel->find("overrides"));
  for (const Node* item : wheel->items) find_frameworks(file, item);
}

/// In the order in which sections refer to one another, whatever their order in the file.
void read_sections(FileReader& reader) {
  const Node& root = reader.file.document.root();
  if (const Node* format = root.find("format")) check_format(reader, *format);
  reader.fields(
      root, "the release file",
      {"format", "lists", "matrix", "tuples", "derive", "require", "runners", "row", "profiles", "project",
       "wheels", "companions", "pypi", "index", "workflow", "compatibility", "waive", "$schema"});
  if (const Node* lists = root.find("lists")) reader.define_lists(*lists);
  if (const Node* table = root.find("compatibility")) reader.file.table.extend(reader, *table);
  if (const Node* wheels = root.find("wheels")) {
    for (const Node::Field& wheel : wheels->fields) find_frameworks(reader.file, wheel.value);
  }
  if (const Node* matrix = root.find("matrix")) read_matrix(reader, *matrix);
  if (const Node* tuples = root.find("tuples")) reader.file.tuples = read_tuples(reader, *tuples);
  const Node* profiles = root.find("profiles");
  if (profiles != nullptr) read_profile_tuples(reader, *profiles);
  if (const Node* derive = root.find("derive")) read_derive(reader, *derive);
  if (const Node* require = root.find("require")) read_require(reader, *require);
  if (const Node* runners = root.find("runners")) reader.file.runners = read_runners(reader, *runners);
  if (const Node* row = root.find("row")) read_row(reader, *row);
  if (const Node* project = root.find("project")) read_project(reader, *project);
  read_wheels(reader, root.find("wheels"), root.find("companions"));
  for (Profile& profile : reader.file.profiles)
    read_profile_selection(reader, *profiles->find(profile.name), profile);
  if (const Node* waive = root.find("waive")) read_waive(reader, *waive);
  read_publishing(reader, root);
  reader.report_unused();
}

}  // namespace

ReleaseFile::ReleaseFile(const fs::path& file, const std::string& bytes, Strings images,
                         model::FindVersion find_version)
    : document(file.string(), bytes) {
  project.folder = fs::absolute(file).lexically_normal().parent_path();
  FileReader reader(*this);
  reader.kept_images = std::move(images);
  reader.find_version = std::move(find_version);
  read_sections(reader);
  findings = reader.findings.all();
  const bool has_no_tuples =
      document.root().find("matrix") == nullptr && document.root().find("tuples") == nullptr;
  has_unread_tuples = has_unread_tuples || (has_no_tuples && has_errors(findings));
}

model::Spelling ReleaseFile::canonical(std::string_view key, std::string_view text) const {
  return contains(frameworks, key) ? model::canonical_framework(key, text) : model::canonical(key, text);
}

std::string ReleaseFile::spelling_of(std::string_view key) const {
  const std::string_view root = model::root_key(key);
  const std::string lower = lowercase(root);
  const auto found = keys.find(lower);
  if (found == keys.end() && !knows(lower)) return {};
  return (found != keys.end() ? found->second : lower) + std::string(key.substr(root.size()));
}

Strings ReleaseFile::key_names() const {
  Strings names = model::known_keys();
  for (const auto& [lower, key] : keys) {
    if (!model::is_known_key(key)) names.push_back(key);
  }
  return names;
}

}  // namespace tebuild::config
