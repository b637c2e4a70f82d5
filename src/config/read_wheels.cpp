#include <fmt/core.h>

#include <algorithm>

#include "tebuild/config/file_reader.hpp"

namespace tebuild::config {
namespace {

using model::Recipe;
using model::WheelKind;

Override read_override(FileReader& reader, const Node& node) {
  Override result;
  result.keys = read_recipe(reader, node, "an override", {"when"}, result.settings);
  if (const Node* when = node.find("when")) result.when = read_condition(reader, *when, false);
  return result;
}

WheelKind read_kind(FileReader& reader, const Node::Field& entry, bool is_companion) {
  const Node* node = entry.value->find("kind");
  const Strings choices = is_companion ? Strings{"wheel", "sdist"} : Strings{"core", "extension"};
  const std::string kind = node != nullptr ? reader.choice(*node, choices) : entry.key->text;
  if (is_companion) return kind == "sdist" ? WheelKind::sdist : WheelKind::pure;
  return kind == "core" ? WheelKind::core : WheelKind::extension;
}

WheelEntry read_wheel(FileReader& reader, const Node::Field& entry, bool is_companion) {
  WheelEntry wheel{
      {entry.key->text, read_kind(reader, entry, is_companion), reader.file.document.locate(*entry.key)},
      entry.key};
  wheel.recipe.manylinux = wheel.recipe.kind == WheelKind::extension ? "2_35" : "2_28";
  wheel.recipe.build_python = "3.12";
  const Strings more =
      is_companion ? Strings{"kind", "needs", "overrides"} : Strings{"kind", "needs", "when", "overrides"};
  read_recipe(reader, *entry.value, is_companion ? "a companion" : "a wheel", more, wheel.recipe);
  for (const auto& [key, value] : entry.value->fields) {
    if (!contains(more, key->text)) continue;
    if (key->text == "when") wheel.when = read_condition(reader, *value, false);
    for (const std::string& name : key->text == "needs" ? reader.texts(*value) : Strings()) {
      if (!name.empty() && !contains(wheel.recipe.needs, name)) wheel.recipe.needs.push_back(name);
    }
    if (key->text != "overrides") continue;
    for (const Node* item : reader.items(*value)) wheel.overrides.push_back(read_override(reader, *item));
  }
  return wheel;
}

void resolve_needs(FileReader& reader, const std::vector<WheelEntry>& all, Recipe& recipe,
                   const Node* written) {
  Strings possible;
  for (const WheelEntry& other : all) {
    const bool is_core = other.recipe.kind == WheelKind::core;
    if (written == nullptr && is_core && recipe.kind == WheelKind::extension)
      recipe.needs.push_back(other.recipe.name);
    const bool can_be_needed = other.recipe.is_companion() || (is_core && !recipe.is_companion());
    if (can_be_needed && other.recipe.name != recipe.name) possible.push_back(other.recipe.name);
  }
  for (const Node* item : written != nullptr ? reader.items(*written) : std::vector<const Node*>()) {
    if (contains(possible, item->text)) continue;
    std::erase(recipe.needs, item->text);
    reader.findings.error(
        *item, "unknown-wheel", fmt::format("\"{}\" cannot need \"{}\"", recipe.name, item->text),
        suggest(item->text, possible,
                "a wheel needs cores and companions, and a companion only companions; here:"));
  }
}

/// Companions, cores, then extensions, each in the file's order unless it needs a later one.
void order_by_needs(FileReader& reader, std::vector<WheelEntry> waiting) {
  const auto rank = [](const WheelEntry& wheel) {
    return wheel.recipe.is_companion() ? 0 : wheel.recipe.kind == WheelKind::core ? 1 : 2;
  };
  Strings placed;
  while (!waiting.empty()) {
    const auto lateness = [&](const WheelEntry& wheel) {
      const Strings& needs = wheel.recipe.needs;
      return std::pair(rank(wheel), !std::ranges::all_of(needs, [&](const std::string& name) {
                         return contains(placed, name);
                       }));
    };
    const auto next = std::ranges::min_element(waiting, [&](const WheelEntry& left, const WheelEntry& right) {
      return lateness(left) < lateness(right);
    });
    if (lateness(*next).second) {
      reader.findings.error(*next->node, "needs-cycle",
                            fmt::format("the `needs` of \"{}\" lead round in a circle", next->recipe.name),
                            "remove one of them");
    }
    placed.push_back(next->recipe.name);
    reader.file.wheels.push_back(std::move(*next));
    waiting.erase(next);
  }
}

}  // namespace

Strings read_wheel_names(FileReader& reader, const Node& list) {
  Strings known;
  for (const WheelEntry& wheel : reader.file.wheels) known.push_back(wheel.recipe.name);
  Strings names;
  for (const Node* item : reader.items(list)) {
    names.push_back(reader.text(*item));
    if (contains(known, item->text)) continue;
    reader.findings.error(*item, "unknown-wheel", fmt::format("there is no wheel \"{}\"", item->text),
                          suggest(item->text, known, "the wheels are"));
  }
  return names;
}

void read_wheels(FileReader& reader, const Node* wheels, const Node* companions) {
  constexpr std::size_t most_wheels = 100;
  std::vector<WheelEntry> all;
  std::vector<const Node*> needs;
  Strings names;
  reader.may_test_version = true;
  for (const Node* section : {wheels, companions}) {
    if (section == nullptr) continue;
    const bool is_companion = section != wheels;
    for (const Node::Field& entry : reader.fields(*section, is_companion ? "`companions`" : "`wheels`")) {
      if (!reader.is_name(*entry.key)) continue;
      if (all.size() == most_wheels)
        reader.findings.refuse(*entry.key, "limit", "this is past the limit of 100 wheels", "split the file");
      if (contains(names, lowercase(entry.key->text))) {
        reader.findings.error(*entry.key, "duplicate-key",
                              fmt::format("another wheel is named \"{}\" too", entry.key->text),
                              "rename one");
        continue;
      }
      names.push_back(lowercase(entry.key->text));
      all.push_back(read_wheel(reader, entry, is_companion));
      needs.push_back(entry.value->find("needs"));
    }
  }
  reader.may_test_version = false;
  for (std::size_t i = 0; i < all.size(); ++i) resolve_needs(reader, all, all[i].recipe, needs[i]);
  order_by_needs(reader, std::move(all));
  if (!reader.file.wheels.empty() && !reader.file.has_wheels()) {
    reader.findings.error(*reader.file.wheels.front().node, "bad-value",
                          "companions are built only beside `wheels`", "add the wheels that they accompany");
  }
}

}  // namespace tebuild::config
