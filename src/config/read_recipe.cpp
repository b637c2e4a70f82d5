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

  std::string text(const Node& at, const char* rule = "bad-value") const {
    const std::string written = reader.text(at);
    return key.spelling != nullptr ? reader.spelled(at, key.spelling(written), rule) : written;
  }

  void operator()(std::string* field) const { *field = text(node); }
  void operator()(bool* field) const { *field = reader.boolean(node); }

  void operator()(Strings* field) const {
    if (!node.is_null()) field->clear();  // of its default
    for (const Node* item : reader.items(node)) {
      std::string value = text(*item);
      // A command keeps its empty and repeated arguments.
      if (key.merge == model::Merge::replace || !(value.empty() || contains(*field, value)))
        field->push_back(std::move(value));
    }
  }

  Strings command(const Node& at) const {
    Strings arguments = reader.texts(at);
    if (arguments.empty() || arguments.front().empty()) {
      reader.findings.error(at, "bad-value", fmt::format("a command of `{}` names no program", key.name),
                            "write it like [python, script.py]");
    } else if (arguments.front().find_first_of(" \t\n") != std::string::npos) {
      reader.findings.error(
          at, "bad-value",
          fmt::format("a command of `{}` is a list of arguments, not a line of shell", key.name),
          "write it like [python, script.py], or [sh, -c, \"the line\"]; several commands are a list of such "
          "lists");
    }
    return arguments;
  }

  /// One command, or a list of them.
  void operator()(model::Commands* field) const {
    if (std::ranges::any_of(node.items, &Node::is_list)) {
      for (const Node* item : node.items) field->push_back(command(*item));
    } else if (!node.is_null() && !(node.is_list() && node.items.empty())) {
      field->push_back(command(node));
    }
  }

  void operator()(model::Variables* field) const {
    for (const auto& [name, value] : reader.fields(node, fmt::format("`{}`", key.name)))
      (*field)[text(*name, "bad-key")] = reader.text(*value);
  }

  void operator()(model::Bundle* field) const {
    field->enabled = node.is_map() || reader.boolean(node);
    if (!node.is_map()) return;
    for (const Node::Field& entry : reader.fields(node, fmt::format("`{}`", key.name), {"exclude"}))
      SettingReader{reader, key, *entry.value}(&field->exclude);
  }

  void operator()(model::Waivers* field) const {
    for (const Node* item : reader.items(node)) field->push_back(read_wheel_waiver(reader, *item));
  }

  template <NamedEnum Enum>
  void operator()(std::optional<Enum>* field) const {
    *field = parse_enum<Enum>(reader.choice(node, names_of<Enum>()));
  }
};

/// Checks the placeholders of every text below `node`, and notes where each was written.
void check_texts(FileReader& reader, const Node& node, const Strings& placeholders) {
  for (const Node::Field& field : node.fields) check_texts(reader, *field.value, placeholders);
  for (const Node* item : reader.items(node)) {
    if (item->is_list()) check_texts(reader, *item, placeholders);
    if (!item->is_scalar()) continue;
    check_template(reader, *item, placeholders);
    reader.file.recipe_texts.push_back(item);
  }
}

void read_setting(FileReader& reader, const model::RecipeKey& key, const Node& value, model::Recipe& recipe) {
  std::visit(SettingReader{reader, key, value}, key.field(recipe));
  // The package's name is itself a placeholder, and must be known before anything is built.
  check_texts(
      reader, value,
      key.name == "package" ? Strings{"id", "wheel", "runner", "project"} : model::recipe_placeholders());
}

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
      read_setting(reader, key, *value, recipe);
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

}  // namespace tebuild::config
