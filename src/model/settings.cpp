#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tebuild/base/secrets.hpp"
#include "tebuild/base/sha256.hpp"
#include "tebuild/model/recipe_keys.hpp"
#include "tebuild/packaging/requirement.hpp"

namespace tebuild::model {
namespace {

RecipeField field_of(const RecipeKey& key, const Recipe& recipe) {
  return key.field(const_cast<Recipe&>(recipe));  // callers only read it
}

template <typename Item>
void add_items(const std::vector<Item>& from, std::vector<Item>& into) {
  for (const Item& item : from) {
    if (std::ranges::count(into, item) == 0) into.push_back(item);
  }
}

void remove_replaced_pins(const Templates& from, Templates& into, const Lookup& row) {
  for (const Template& pin : from) {
    const std::string package = pinned_package(pin, row);
    std::erase_if(
        into, [&](const Template& old) { return !package.empty() && pinned_package(old, row) == package; });
  }
}

void remove_replaced_downloads(const Downloads& from, Downloads& into) {
  for (const Download& added : from) {
    std::erase_if(into, [&](const Download& old) {
      const bool has_own_place = !added.to.empty() && !added.to.text().ends_with('/');
      return old.to == added.to && (has_own_place || old.url == added.url);
    });
  }
}

/// Flattens the value of one key into settings.
struct SettingLister {
  const RecipeKey& key;
  const Location& place;
  std::vector<Setting>& settings;

  void add(const Template& value, const std::string& part = "") const {
    settings.push_back({&key, std::string(key.name) + (part.empty() ? "" : "." + part), value});
  }
  void operator()(const Template* text) const {
    if (!text->empty()) add(*text);
  }
  void operator()(const std::string* text) const {
    if (!text->empty()) add({*text, place});
  }
  void operator()(const Quantity* quantity) const { (*this)(&quantity->text); }
  void operator()(const bool* is_set) const {
    if (*is_set) add({"true", place});
  }
  void operator()(const Strings* items) const {
    for (const std::string& item : *items) add({item, place});
  }
  void operator()(const Templates* items, const std::string& part = "") const {
    for (const Template& item : *items) add(item, part);
  }
  void operator()(const TemplateMap* entries) const {
    for (const auto& [name, value] : *entries) add(value, name);
  }
  void operator()(const Commands* commands) const {
    for (std::size_t i = 0; i < commands->size(); ++i)
      (*this)(&(*commands)[i], i == 0 ? "" : std::to_string(i + 1));
  }
  void operator()(const Waivers* waivers) const {
    for (const Waiver& waiver : *waivers) {
      if (waiver.match.empty()) add({waiver.rule, place});
      for (const std::string& pattern : waiver.match) add({pattern, place}, waiver.rule);
    }
  }
  /// A case's placeholders are checked only for the rows that it matches, so here they are plain text.
  void operator()(const RunnerCases* cases) const {
    for (const RunnerCase& one : *cases)
      add({replace_all(replace_all(one.labels.text(), "{", "{{"), "}", "}}"), place});
  }
  void operator()(const Bundle* bundle) const {
    (*this)(&bundle->enabled);
    if (bundle->enabled) (*this)(&bundle->exclude, "exclude");
  }
  void operator()(const Downloads* downloads) const {
    for (const Download& download : *downloads) {
      // A new password for the same file changes nothing.
      add({hide_passwords(download.url.text()), download.url.where()});
      (*this)(&download.sha256);
      (*this)(&download.to);
    }
  }
  void operator()(const Downloader* downloader) const {
    (*this)(&downloader->enabled);
    for (const std::string& name : downloader->unset) add({name, place}, "unset");
  }
  template <NamedEnum Enum>
  void operator()(const std::optional<Enum>* choice) const {
    if (*choice) add({name_of(**choice), place});
  }
};

}  // namespace

std::string pinned_package(const Template& pin, const Lookup& row) {
  return packaging::requirement_name(
      pin.expand_known([&](std::string_view name) { return row(name).value_or(std::string(name)); }));
}

void merge_setting(const RecipeKey& key, const Recipe& from, Recipe& into, const Lookup& row) {
  into.places[key.name] = from.place_of(key.name);
  const auto merge = [&]<typename Value>(Value* target) {
    const Value& source = *std::get<Value*>(field_of(key, from));
    if (key.merge == Merge::replace) {
      *target = source;
      return;
    }
    if constexpr (std::is_same_v<Value, Templates>) {
      if (key.merge == Merge::pins) remove_replaced_pins(source, *target, row);
    }
    if constexpr (std::is_same_v<Value, Downloads>) remove_replaced_downloads(source, *target);
    if constexpr (requires { target->push_back(source.front()); } && !std::is_same_v<Value, std::string>) {
      add_items(source, *target);
    } else if constexpr (std::is_same_v<Value, TemplateMap>) {
      for (const auto& [name, value] : source) (*target)[name] = value;
    } else if constexpr (std::is_same_v<Value, Bundle>) {
      target->enabled = source.enabled;
      add_items(source.exclude, target->exclude);
    }
  };
  std::visit(merge, key.field(into));
}

std::vector<Setting> settings_of(const Recipe& recipe) {
  std::vector<Setting> settings;
  for (const RecipeKey& key : recipe_keys())
    std::visit(SettingLister{key, recipe.place_of(key.name), settings}, field_of(key, recipe));
  return settings;
}

nlohmann::json settings_for_build(const Recipe& recipe, const Variables& names) {
  const auto expanded = [&]<typename Value>(Value* value) -> nlohmann::json {
    if constexpr (std::is_same_v<Value, Template>) {
      return expand(*value, names);
    } else if constexpr (requires { expand_all(*value, names); }) {
      return expand_all(*value, names);
    } else if constexpr (std::is_same_v<Value, Quantity>) {
      return value->value;
    } else if constexpr (std::is_constructible_v<nlohmann::json, Value>) {
      return *value;
    } else {
      throw std::logic_error("a key of this type cannot be in the build phase");
    }
  };
  nlohmann::json settings;
  for (const RecipeKey& key : recipe_keys()) {
    if (key.phase == Phase::build)
      settings[std::string(key.name)] = std::visit(expanded, field_of(key, recipe));
  }
  return settings;
}

std::string recipe_digest(const Recipe& recipe) {
  std::map<std::string, std::string> by_name;  // so that the table's order does not count
  for (const Setting& setting : settings_of(recipe)) {
    if (setting.key->affects == Affects::wheel) by_name[setting.name] += setting.value.text() + '\0';
  }
  Sha256 hash;
  for (const auto& [name, values] : by_name)
    hash.update(fmt::format("{}={}:{}", name, values.size(), values));
  return to_hex(hash.finish());
}

}  // namespace tebuild::model
