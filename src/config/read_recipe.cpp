#include <fmt/core.h>
#include <algorithm>

#include "tebuild/config/file_reader.hpp"
#include "tebuild/config/waivers.hpp"

namespace tebuild::config {
namespace {

/// Reads a value as the type of its field in the recipe.
struct SettingReader {
  FileReader& reader;
  const model::RecipeKey& key;
  const Node& node;

  model::Spelling spelling(const Node& at, const char* rule = "bad-value") const {
    if (key.type.choices != nullptr)
      return {reader.choice(at, key.type.choices(), key.type.name, fmt::format("`{}` takes", key.name))};
    if (key.type.as_written == nullptr) return {reader.text(at)};
    model::Spelling spelt = key.type.as_written(reader.text(at));
    reader.spelled(at, spelt, rule);
    return spelt;
  }

  model::Template as_template(std::string text, const Node& at) const {
    // The package's name is itself a placeholder, and must be known before anything is built.
    static const Strings for_package = {"id", "wheel", "runner", "project"};
    return read_template(reader, std::move(text), at,
                         key.name == "package" ? for_package : model::recipe_placeholders());
  }

  void read_item(const Node& at, std::string& item) const { item = spelling(at).text; }
  void read_item(const Node& at, model::Template& item) const { item = as_template(spelling(at).text, at); }

  void operator()(std::string* field) const { read_item(node, *field); }
  void operator()(model::Template* field) const { read_item(node, *field); }
  void operator()(bool* field) const { *field = reader.boolean(node); }
  void operator()(model::Quantity* field) const {
    const model::Spelling spelt = spelling(node);
    *field = {spelt.text, spelt.number};
  }

  template <typename Item>
  void operator()(std::vector<Item>* field) const {
    if (!node.is_null()) field->clear();  // of its default
    for (const Node* at : reader.items(node)) {
      Item item;
      read_item(*at, item);
      // A command keeps its empty and repeated arguments.
      if (key.merge == model::Merge::replace || !(item.empty() || std::ranges::count(*field, item) > 0))
        field->push_back(std::move(item));
    }
  }

  model::Templates command(const Node& at) const {
    model::Templates arguments;
    SettingReader{reader, key, at}(&arguments);
    if (arguments.empty() || arguments.front().empty()) {
      reader.findings.error(at, "bad-value", fmt::format("a command of `{}` names no program", key.name),
                            "write it like [python, script.py]");
    } else if (arguments.front().text().find_first_of(" \t\n") != std::string::npos) {
      reader.findings.error(
          at, "bad-value",
          fmt::format("a command of `{}` is a list of arguments, not a line of shell", key.name),
          "write it like [python, script.py], or [sh, -c, \"the line\"]; several commands are a list of such "
          "lists");
    }
    return arguments;
  }

  /// The value is one command, or a list of them.
  void operator()(model::Commands* field) const {
    if (std::ranges::any_of(node.items, &Node::is_list)) {
      for (const Node* item : node.items) field->push_back(command(*item));
    } else if (!node.is_null() && !(node.is_list() && node.items.empty())) {
      field->push_back(command(node));
    }
  }

  void operator()(model::TemplateMap* field) const {
    for (const auto& [name, value] : reader.fields(node, fmt::format("`{}`", key.name)))
      (*field)[spelling(*name, "bad-key").text] = as_template(reader.text(*value), *value);
  }

  void operator()(model::Bundle* field) const {
    field->enabled = node.is_map() || reader.boolean(node);
    if (!node.is_map()) return;
    for (const Node::Field& entry : reader.fields(node, fmt::format("`{}`", key.name), {"exclude"}))
      SettingReader{reader, key, *entry.value}(&field->exclude);
  }

  void operator()(model::Downloader* field) const {
    field->enabled = node.is_map() || reader.boolean(node);
    if (!node.is_map()) return;
    for (const Node::Field& entry : reader.fields(node, fmt::format("`{}`", key.name), {"unset"}))
      SettingReader{reader, key, *entry.value}(&field->unset);
  }

  void operator()(model::Downloads* field) const {
    for (const Node* item : reader.items(node)) {
      const auto part = [&](const char* name, const model::ValueType& type) {
        const Node* at = item->find(name);
        return at == nullptr ? model::Template()
                             : as_template(reader.spelled(*at, type.as_written(reader.text(*at))), *at);
      };
      if (item->is_map()) reader.fields(*item, "a download", {"url", "sha256", "to"});
      if (item->find("url") == nullptr || item->find("sha256") == nullptr) {
        reader.findings.error(*item, "bad-value", "a download needs a `url` and its `sha256`",
                              "write it like {url: https://example.com/fmt.tar.gz, sha256: DIGITS, to: fmt}");
        continue;
      }
      field->push_back({part("url", model::types::url), part("sha256", model::types::sha256),
                        part("to", model::types::place_in_source)});
    }
  }

  void operator()(model::RunnerCases* field) const {
    for (Case& one : read_runners(reader, node)) {
      field->push_back({one.text, reader.file.test_runners.size()});
      reader.file.test_runners.push_back(std::move(one));
    }
  }

  void operator()(model::Waivers* field) const {
    for (const Node* item : reader.items(node)) field->push_back(read_wheel_waiver(reader, *item));
  }

  template <NamedEnum Enum>
  void operator()(std::optional<Enum>* field) const {
    *field = parse_enum<Enum>(spelling(node).text);
  }
};

/// `prefix` is "" for the recipe itself, and "test." for that section.
void read_section(FileReader& reader, const Node& node, std::string_view what, const std::string& prefix,
                  Strings allowed, model::Recipe& recipe, std::vector<const model::RecipeKey*>& found) {
  for (const model::RecipeKey& key : model::recipe_keys()) {
    if (!key.name.starts_with(prefix)) continue;
    const std::string_view path = key.name.substr(prefix.size());
    const std::string name(model::root_key(path));
    if (contains(allowed, name)) continue;
    allowed.push_back(name);
    const Node* value = node.find(name);
    if (value == nullptr) continue;
    if (name == path) {
      std::visit(SettingReader{reader, key, *value}, key.field(recipe));
      recipe.places[key.name] = reader.file.document.locate(*value);
      found.push_back(&key);
    } else {
      read_section(reader, *value, "`" + name + "`", prefix + name + ".", {}, recipe, found);
    }
  }
  reader.fields(node, what, allowed);
}

}  // namespace

std::vector<const model::RecipeKey*> read_recipe(FileReader& reader, const Node& node, std::string_view what,
                                                 const Strings& other_keys, model::Recipe& recipe) {
  std::vector<const model::RecipeKey*> found;
  read_section(reader, node, what, "", other_keys, recipe, found);
  return found;
}

void read_profile_settings(FileReader& reader, const Node& body, Profile& profile) {
  if (const Node* tag = body.find("tag"))
    profile.tag = read_template(reader, reader.text(*tag), *tag, {"version", "project"}).text();
  const auto read = [&](std::string_view name, auto* field) {
    const model::RecipeKey& key = *std::ranges::find(model::recipe_keys(), name, &model::RecipeKey::name);
    if (const Node* value = body.find(name)) SettingReader{reader, key, *value}(field);
  };
  read("dev_version", &profile.dev_version);
  read("local_version", &profile.local_version);
  if (const Node* places = body.find("publish_to"); places != nullptr && !places->is_null())
    read("publish_to", &profile.publish_to.emplace());
}

}  // namespace tebuild::config
