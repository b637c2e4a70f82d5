#include "tebuild/config/release_file.hpp"

#include <nlohmann/json.hpp>

#include "tebuild/base/embedded.hpp"
#include "tebuild/config/waivers.hpp"
#include "tebuild/model/wheel_rules.hpp"

namespace tebuild::config {
namespace {

using SchemaJson = nlohmann::ordered_json;

SchemaJson definition(std::string_view name) { return {{"$ref", "#/$defs/" + std::string(name)}}; }

/// The enumeration is for an editor's completion, and the pattern lets any case pass, as the parser does.
SchemaJson one_of(const Strings& choices) {
  std::string pattern;
  for (const char c : join(choices, "|")) {
    const std::string letter(1, c);
    pattern += c == '|' ? letter : "[" + letter + uppercase(letter) + "]";
  }
  return {{"anyOf", {{{"enum", choices}}, {{"type", "string"}, {"pattern", "^(" + pattern + ")$"}}}}};
}

/// `x-value` and `x-taken-by` are for the manual's table.
SchemaJson schema_of(const model::RecipeKey& key) {
  const bool is_choice = key.type.choices != nullptr;
  const SchemaJson item = is_choice ? one_of(key.type.choices()) : definition(key.type.name);
  const std::string value =
      is_choice ? "`" + join(key.type.choices(), "`, `") + "`" : replace_all(key.type.name, "_", " ");
  const auto of_field = [&]<typename Value>(Value*) -> std::pair<SchemaJson, std::string> {
    if constexpr (std::is_same_v<Value, model::Commands>) {
      return {definition("commands"), "commands"};
    } else if constexpr (std::is_same_v<Value, model::Bundle> || std::is_same_v<Value, model::Downloader>) {
      return {{{"anyOf", {definition("boolean"), definition(key.name)}}}, "boolean or mapping"};
    } else if constexpr (std::is_same_v<Value, model::RunnerCases>) {
      return {{{"anyOf", {{{"$ref", "#/properties/runners"}}, {{"type", "null"}}}}}, "cases"};
    } else if constexpr (std::is_same_v<Value, model::TemplateMap>) {
      return {{{"type", {"object", "null"}},
               {"propertyNames", item},
               {"additionalProperties", definition("text")}},
              "mapping"};
    } else if constexpr (requires { typename Value::allocator_type; } &&
                         !std::is_same_v<Value, std::string>) {
      const SchemaJson each = {
          {"anyOf",
           {std::is_same_v<Value, model::Waivers> ? definition("waiver") : item, definition("list_name")}}};
      return {{{"anyOf", {each, {{"type", {"array", "null"}}, {"items", each}}}}}, "list of " + value};
    } else {
      return {item, value};
    }
  };
  model::Recipe any;
  auto [schema, described] = std::visit(of_field, key.field(any));
  schema.update({{"description", key.description}, {"x-value", described}, {"x-taken-by", key.taken_by}});
  return schema;
}

}  // namespace

std::string schema_text() {
  SchemaJson schema = SchemaJson::parse(embedded_file("data/schema-sections.json"));
  SchemaJson& definitions = schema["$defs"];
  definitions["file_rule"]["enum"] = waivable_rules();
  definitions["wheel_rule"]["enum"] = model::waivable_wheel_rules();
  for (const model::RecipeKey& key : model::recipe_keys()) {
    const std::string name(model::root_key(key.name));
    const bool is_in_section = name != key.name;
    if (is_in_section)
      definitions[name]["properties"][std::string(key.name.substr(name.size() + 1))] = schema_of(key);
    for (const char* place : {"wheel", "override", "companion"})
      definitions[place]["properties"][name] = is_in_section ? definition(name) : schema_of(key);
    if (key.is_taken_by(model::WheelKind::pure)) continue;
    const SchemaJson unset = {false, "false", nullptr, SchemaJson::array(),
                              key.type.choices != nullptr ? key.type.choices().front() : ""};
    definitions["companion"]["properties"][name]["enum"] = unset;
  }
  return schema.dump(2) + "\n";
}

}  // namespace tebuild::config
