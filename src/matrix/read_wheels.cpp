#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "tebuild/matrix/spec.hpp"
#include "tebuild/model/names.hpp"
#include "tebuild/model/versions.hpp"

namespace tebuild::matrix {
namespace {

using model::Recipe;
using model::WheelKind;

/// The keys that an override may change too, and then `more`.
Strings setting_keys(const Strings& more) {
  Strings keys = {"package",         "asset",    "local_version", "manylinux",       "source",
                  "directory",       "prebuilt", "python",        "cuda_components", "build_requires",
                  "system_packages", "env",      "checkout_env",  "config_settings", "precompile",
                  "force_gencode",   "network",  "method",        "torch_index",     "test"};
  keys.insert(keys.end(), more.begin(), more.end());
  return keys;
}

void add_texts(Reader& reader, const Node& node, Strings& texts) {
  for (std::string& text : reader.texts(node)) {
    if (!text.empty() && !contains(texts, text)) texts.push_back(std::move(text));
  }
}

void add_pins(Reader& reader, const Node& node, Strings& pins) {
  for (const std::string& pin : reader.texts(node)) {
    const std::string name = requirement_name(pin);
    std::erase_if(pins,
                  [&](const std::string& old) { return !name.empty() && requirement_name(old) == name; });
  }
  add_texts(reader, node, pins);
}

void add_variables(Reader& reader, const Node::Field& field, model::Variables& variables) {
  for (const auto& [key, value] : reader.fields(*field.value, "`" + field.key->text + "`")) {
    const bool is_setting = field.key->text == "config_settings";
    if (is_setting ? contains(key->text, "=") : !model::is_identifier(key->text)) {
      reader.document().error(*key, "bad-key",
                              fmt::format("\"{}\" cannot be the name of a variable", key->text),
                              "write NAME: value");
    }
    variables[key->text] = reader.text(*value);
  }
}

std::string read_manylinux(Reader& reader, const Node& node) {
  const std::string dotted =
      replace_all(replace_all(lowercase(reader.text(node)), "manylinux_", ""), "_", ".");
  if (!model::is_dotted_number(dotted) || split(dotted, '.').size() != 2) {
    reader.document().error(node, "bad-value", fmt::format("\"{}\" is not a manylinux level", node.text),
                            "write it like 2_28");
  }
  return replace_all(dotted, ".", "_");
}

void apply_test(Reader& reader, const Node& node, model::SmokeTest& test) {
  for (const Node::Field& field :
       reader.fields(node, "`test`", {"imports", "requires", "env", "gpu_command"})) {
    const std::string& key = field.key->text;
    if (key == "imports") add_texts(reader, *field.value, test.imports);
    if (key == "requires") add_pins(reader, *field.value, test.requirements);
    if (key == "env") add_variables(reader, field, test.env);
    if (key == "gpu_command") test.gpu_command = reader.texts(*field.value);
  }
}

void check_paths(Reader& reader, const std::string& key, const Node& value) {
  if (key == "asset" && contains(value.text, "/")) {
    reader.document().error(value, "bad-value", "an asset's name cannot hold a /",
                            "give the file's name alone");
  }
  if (key == "directory" && (value.text.starts_with('/') || contains(split(value.text, '/'), ".."))) {
    reader.document().error(value, "bad-value", "`directory` must lie inside the source",
                            "give a path from the top of the source, or name another `source`");
  }
}

/// Checks the placeholders of every text below `node`, and notes where each was written.
void check_texts(Spec& spec, const Node& node, const Strings& placeholders) {
  for (const Node::Field& field : node.fields) check_texts(spec, *field.value, placeholders);
  for (const Node* item : spec.reader.items(node)) {
    if (item->is_scalar()) {
      check_template(spec, *item, placeholders);
      spec.recipe_texts.push_back(item);
    }
  }
}

void check_settings(Spec& spec, const std::vector<Node::Field>& settings) {
  const Strings of_package = {"id", "wheel", "runner", "project"};
  Strings of_others = of_package;
  of_others.emplace_back("package");
  of_others.insert(of_others.end(), model::build_placeholders().begin(), model::build_placeholders().end());
  const Strings keys = setting_keys({});
  for (const auto& [key, value] : settings) {
    if (contains(keys, key->text)) check_texts(spec, *value, key->text == "package" ? of_package : of_others);
  }
}

Override read_override(Spec& spec, const Node& node) {
  Override result{{}, spec.reader.fields(node, "an override", setting_keys({"when"}))};
  if (const Node* when = node.find("when")) result.when = read_condition(spec, *when, false);
  Recipe scratch;
  apply_settings(spec.reader, result.settings, scratch);  // for its findings, even if no row matches
  check_settings(spec, result.settings);
  return result;
}

WheelKind read_kind(Spec& spec, const Node::Field& entry, bool is_companion) {
  const Node* node = entry.value->find("kind");
  const Strings choices = is_companion ? Strings{"wheel", "sdist"} : Strings{"core", "extension"};
  const std::string kind = node != nullptr ? spec.reader.choice(*node, choices) : entry.key->text;
  if (is_companion) return kind == "sdist" ? WheelKind::sdist : WheelKind::pure;
  return kind == "core" ? WheelKind::core : WheelKind::extension;
}

WheelSpec read_wheel(Spec& spec, const Node::Field& entry, bool is_companion) {
  WheelSpec wheel{{entry.key->text, read_kind(spec, entry, is_companion), spec.document.locate(*entry.key)},
                  entry.key};
  wheel.recipe.manylinux = wheel.recipe.kind == WheelKind::extension ? "2_35" : "2_28";
  wheel.recipe.build_python = "3.12";
  const Strings more =
      is_companion ? Strings{"kind", "needs"} : Strings{"kind", "needs", "when", "overrides"};
  const auto settings =
      spec.reader.fields(*entry.value, is_companion ? "a companion" : "a wheel", setting_keys(more));
  apply_settings(spec.reader, settings, wheel.recipe);
  check_settings(spec, settings);
  for (const auto& [key, value] : settings) {
    if (key->text == "needs") add_texts(spec.reader, *value, wheel.recipe.needs);
    if (key->text == "when") wheel.when = read_condition(spec, *value, false);
    if (key->text != "overrides") continue;
    for (const Node* item : spec.reader.items(*value)) wheel.overrides.push_back(read_override(spec, *item));
  }
  return wheel;
}

void resolve_needs(Spec& spec, const std::vector<WheelSpec>& all, Recipe& recipe, const Node* written) {
  Strings possible;
  for (const WheelSpec& other : all) {
    const bool is_core = other.recipe.kind == WheelKind::core;
    if (written == nullptr && is_core && recipe.kind == WheelKind::extension)
      recipe.needs.push_back(other.recipe.name);
    const bool can_be_needed = Spec::is_companion(other.recipe) || (is_core && !Spec::is_companion(recipe));
    if (can_be_needed && other.recipe.name != recipe.name) possible.push_back(other.recipe.name);
  }
  for (const Node* item : written != nullptr ? spec.reader.items(*written) : std::vector<const Node*>()) {
    if (contains(possible, item->text)) continue;
    std::erase(recipe.needs, item->text);
    spec.document.error(
        *item, "unknown-wheel", fmt::format("\"{}\" cannot need \"{}\"", recipe.name, item->text),
        suggest(item->text, possible,
                "a wheel needs cores and companions, and a companion only companions; here:"));
  }
}

/// Companions, cores, then extensions, each in the file's order unless it needs a later one.
void order_by_needs(Spec& spec, std::vector<WheelSpec> waiting) {
  const auto rank = [](const WheelSpec& wheel) {
    return Spec::is_companion(wheel.recipe) ? 0 : wheel.recipe.kind == WheelKind::core ? 1 : 2;
  };
  Strings placed;
  while (!waiting.empty()) {
    const auto lateness = [&](const WheelSpec& wheel) {
      const Strings& needs = wheel.recipe.needs;
      return std::pair(rank(wheel), !std::all_of(needs.begin(), needs.end(), [&](const std::string& name) {
                         return contains(placed, name);
                       }));
    };
    const auto next = std::min_element(
        waiting.begin(), waiting.end(),
        [&](const WheelSpec& left, const WheelSpec& right) { return lateness(left) < lateness(right); });
    if (lateness(*next).second) {
      spec.document.error(*next->node, "needs-cycle",
                          fmt::format("the `needs` of \"{}\" lead round in a circle", next->recipe.name),
                          "remove one of them");
    }
    placed.push_back(next->recipe.name);
    spec.wheels.push_back(std::move(*next));
    waiting.erase(next);
  }
}

}  // namespace

std::string requirement_name(std::string_view requirement) {
  std::string name;
  for (const unsigned char c : trim(requirement)) {
    if (c == ':' || c == '/' || c == '+' || c == '{') return {};  // a URL, a path or a template
    if (std::isalnum(c) == 0 && c != '-' && c != '_' && c != '.') break;
    name += std::isalnum(c) != 0 ? static_cast<char>(std::tolower(c)) : '-';
  }
  return name;
}

void apply_settings(Reader& reader, const std::vector<Node::Field>& settings, Recipe& recipe) {
  const std::pair<std::string_view, std::string*> texts[] = {{"package", &recipe.package},
                                                             {"asset", &recipe.asset},
                                                             {"local_version", &recipe.local_version},
                                                             {"source", &recipe.source},
                                                             {"directory", &recipe.directory},
                                                             {"prebuilt", &recipe.prebuilt},
                                                             {"torch_index", &recipe.torch_index}};
  for (const Node::Field& field : settings) {
    const std::string& key = field.key->text;
    const Node& value = *field.value;
    for (const auto& [name, text] : texts) {
      if (key == name) *text = reader.text(value);
    }
    check_paths(reader, key, value);
    if (key == "manylinux") recipe.manylinux = read_manylinux(reader, value);
    if (key == "python") recipe.build_python = reader.value_of("python", value);
    if (key == "cuda_components") add_pins(reader, value, recipe.cuda_components);
    if (key == "build_requires") add_pins(reader, value, recipe.build_requirements);
    if (key == "system_packages") add_texts(reader, value, recipe.system_packages);
    if (key == "precompile") add_texts(reader, value, recipe.precompile);
    if (key == "env") add_variables(reader, field, recipe.env);
    if (key == "checkout_env") add_variables(reader, field, recipe.checkout_env);
    if (key == "config_settings") add_variables(reader, field, recipe.config_settings);
    if (key == "force_gencode") recipe.force_gencode = reader.boolean(value);
    if (key == "network") recipe.network = reader.boolean(value);
    if (key == "method") recipe.method = reader.choice(value, {"native", "cross", "emulated"});
    if (key == "test") apply_test(reader, value, recipe.test);
  }
}

void read_wheels(Spec& spec, const Node* wheels, const Node* companions) {
  constexpr std::size_t most_wheels = 100;
  std::vector<WheelSpec> all;
  std::vector<const Node*> needs;
  Strings names;
  for (const Node* section : {wheels, companions}) {
    if (section == nullptr) continue;
    const bool is_companion = section != wheels;
    for (const Node::Field& entry :
         spec.reader.fields(*section, is_companion ? "`companions`" : "`wheels`")) {
      if (!spec.reader.is_name(*entry.key)) continue;
      if (all.size() == most_wheels)
        spec.document.refuse(*entry.key, "limit", "this is past the limit of 100 wheels", "split the file");
      if (contains(names, lowercase(entry.key->text))) {
        spec.document.error(*entry.key, "duplicate-key",
                            fmt::format("another wheel is named \"{}\" too", entry.key->text), "rename one");
        continue;
      }
      names.push_back(lowercase(entry.key->text));
      all.push_back(read_wheel(spec, entry, is_companion));
      needs.push_back(entry.value->find("needs"));
    }
  }
  for (std::size_t i = 0; i < all.size(); ++i) resolve_needs(spec, all, all[i].recipe, needs[i]);
  order_by_needs(spec, std::move(all));
  if (!spec.wheels.empty() && !spec.has_wheels()) {
    spec.document.error(*spec.wheels.front().node, "bad-value", "companions are built only beside `wheels`",
                        "add the wheels that they accompany");
  }
}

}  // namespace tebuild::matrix
