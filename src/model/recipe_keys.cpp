#include "tebuild/model/recipe_keys.hpp"

#include <fmt/core.h>

#include "tebuild/base/sha256.hpp"
#include "tebuild/base/suggest.hpp"
#include "tebuild/model/framework.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::model {
namespace {

template <auto... Path>
RecipeField member(Recipe& recipe) {
  return &(recipe.*....*Path);
}

RecipeField field_of(const RecipeKey& key, const Recipe& recipe) {
  return key.field(const_cast<Recipe&>(recipe));  // callers only read it
}

Spelling spell_publish_to(std::string_view text) {
  const std::string name = lowercase(text);
  if (parse_enum<PublishTo>(name)) return {name};
  return {std::string(text), fmt::format("tebuild cannot publish to \"{}\"", text),
          suggest(name, names_of<PublishTo>(), "the choices are")};
}

Spelling spell_shared_key(std::string_view text) {
  Strings keys = {"python"};
  for (const Framework& framework : frameworks()) keys.push_back(framework.name);
  const std::string name = lowercase(text);
  if (contains(keys, name)) return {name};
  return {std::string(text), fmt::format("one wheel cannot serve several values of \"{}\"", text),
          suggest(name, keys, "`shared_by` takes")};
}

Spelling spell_slices(std::string_view text) {
  if (lowercase(text) == "auto") return {"auto"};
  const int count = packaging::is_number(text) && text.size() <= 3 ? std::stoi(std::string(text)) : 0;
  if (count >= 1 && count <= most_slices) return {std::to_string(count)};
  return {std::string(text), fmt::format("\"{}\" is not a number of slices", text),
          fmt::format("write a number from 1 to {}, or auto", most_slices)};
}

void merge_list(Merge merge, const Strings& from, Strings& into, const Lookup& package_of) {
  for (const std::string& item : merge == Merge::pins ? from : Strings()) {
    const std::string package = package_of(item);
    std::erase_if(into,
                  [&](const std::string& old) { return !package.empty() && package_of(old) == package; });
  }
  for (const std::string& item : from) {
    if (!contains(into, item)) into.push_back(item);
  }
}

}  // namespace

const std::vector<RecipeKey>& recipe_keys() {
  using enum Merge;
  using enum Phase;
  using enum Affects;
  // clang-format off
  static const std::vector<RecipeKey> keys = {
      {"package",          member<&Recipe::package>,            replace, image, wheel},
      {"asset",            member<&Recipe::asset>,              replace, built, wheel, spell_asset},
      {"local_version",    member<&Recipe::local_version>,      replace, image, wheel},
      {"manylinux",        member<&Recipe::manylinux>,          replace, row,   wheel, spell_manylinux},
      {"source",           member<&Recipe::source>,             replace, row,   wheel},
      {"directory",        member<&Recipe::directory>,          replace, image, wheel, spell_directory},
      {"prebuilt",         member<&Recipe::prebuilt>,           replace, image, process, spell_prebuilt},
      {"python",           member<&Recipe::build_python>,       replace, row,   wheel, spell_python},
      {"framework",        member<&Recipe::framework>,          replace, row,   wheel, spell_framework},
      {"nvcc",             member<&Recipe::nvcc>,               replace, row,   wheel, spell_nvcc},
      {"cuda_components",  member<&Recipe::cuda_components>,    pins,    image, wheel},
      {"build_requires",   member<&Recipe::build_requirements>, pins,    image, wheel},
      {"system_packages",  member<&Recipe::system_packages>,    add,     image, wheel},
      {"env",              member<&Recipe::env>,                add,     build, wheel, spell_variable},
      {"checkout_env",     member<&Recipe::checkout_env>,       add,     build, wheel, spell_variable},
      {"config_settings",  member<&Recipe::config_settings>,    add,     build, wheel, spell_config_setting},
      {"precompile",       member<&Recipe::precompile>,         add,     build, process},
      {"before_build",     member<&Recipe::before_build>,       replace, build, wheel},
      {"after_build",      member<&Recipe::after_build>,        replace, build, wheel},
      {"slices",           member<&Recipe::slices>,             replace, row,   process, spell_slices},
      {"force_gencode",    member<&Recipe::force_gencode>,      replace, row,   wheel},
      {"network",          member<&Recipe::network>,            replace, row,   process},
      {"method",           member<&Recipe::method>,             replace, row,   process},
      {"torch_index",      member<&Recipe::torch_index>,        replace, image, process},
      {"publish_to",       member<&Recipe::publish_to>,         replace, row,   process, spell_publish_to},
      {"waive",            member<&Recipe::waive>,              add,     row,   process},

      {"shared_by",        member<&Recipe::shared_by>,          replace, row,   wheel, spell_shared_key},
      {"platform",         member<&Recipe::shipping, &Shipping::platform>,      replace, row,   wheel},
      {"libraries",        member<&Recipe::shipping, &Shipping::libraries>,     pins,    image, wheel, spell_library},
      {"bundle",           member<&Recipe::shipping, &Shipping::bundle>,        add,     image, wheel, spell_soname},
      {"cuda_runtime",     member<&Recipe::shipping, &Shipping::cuda_runtime>,  replace, row,   wheel},
      {"pin_torch",        member<&Recipe::shipping, &Shipping::pin_framework>, replace, row,   wheel},
      {"requires",         member<&Recipe::shipping, &Shipping::requirements>,  pins,    built, wheel},
      {"strip",            member<&Recipe::shipping, &Shipping::strip>,         replace, row,   wheel},
      {"compress",         member<&Recipe::shipping, &Shipping::compress>,      replace, row,   wheel},
      {"max_size",         member<&Recipe::shipping, &Shipping::max_size>,      replace, row,   process, spell_size},

      {"test.imports",     member<&Recipe::test, &SmokeTest::imports>,      add,     built, process},
      {"test.requires",    member<&Recipe::test, &SmokeTest::requirements>, pins,    built, process},
      {"test.env",         member<&Recipe::test, &SmokeTest::env>,          add,     built, process, spell_variable},
      {"test.optional",    member<&Recipe::test, &SmokeTest::optional>,     add,     row,   process},
      {"test.command",     member<&Recipe::test, &SmokeTest::commands>,     replace, built, process},
      {"test.gpu_command", member<&Recipe::test, &SmokeTest::gpu_command>,  replace, built, process},
  };
  // clang-format on
  return keys;
}

void merge_setting(const RecipeKey& key, const Recipe& from, Recipe& into, const Lookup& package_of) {
  std::visit(
      [&]<typename Value>(Value* target) {
        const Value& source = *std::get<Value*>(field_of(key, from));
        if (key.merge == Merge::replace) {
          *target = source;
          return;
        }
        if constexpr (std::is_same_v<Value, Strings>) merge_list(key.merge, source, *target, package_of);
        if constexpr (std::is_same_v<Value, Variables>) {
          for (const auto& [name, value] : source) (*target)[name] = value;
        }
        if constexpr (std::is_same_v<Value, Waivers>)
          target->insert(target->end(), source.begin(), source.end());
        if constexpr (std::is_same_v<Value, Bundle>) {
          target->enabled = source.enabled;
          merge_list(key.merge, source.exclude, target->exclude, package_of);
        }
      },
      key.field(into));
}

std::vector<Setting> settings_of(const Recipe& recipe) {
  std::vector<Setting> settings;
  for (const RecipeKey& key : recipe_keys()) {
    const std::string name(key.name);
    std::visit(
        [&]<typename Value>(const Value* value) {
          if constexpr (std::is_same_v<Value, std::string>) {
            if (!value->empty()) settings.push_back({&key, name, *value});
          } else if constexpr (std::is_same_v<Value, Strings>) {
            for (const std::string& item : *value) settings.push_back({&key, name, item});
          } else if constexpr (std::is_same_v<Value, Variables>) {
            for (const auto& entry : *value)
              settings.push_back({&key, name + "." + entry.first, entry.second});
          } else if constexpr (std::is_same_v<Value, Commands>) {
            for (std::size_t i = 0; i < value->size(); ++i) {
              for (const std::string& argument : (*value)[i])
                settings.push_back({&key, i == 0 ? name : fmt::format("{}.{}", name, i + 1), argument});
            }
          } else if constexpr (std::is_same_v<Value, Waivers>) {
            for (const Waiver& waiver : *value) {
              if (waiver.match.empty()) settings.push_back({&key, name, waiver.rule});
              for (const std::string& pattern : waiver.match)
                settings.push_back({&key, name + "." + waiver.rule, pattern});
            }
          } else if constexpr (std::is_same_v<Value, bool>) {
            if (*value) settings.push_back({&key, name, "true"});
          } else if constexpr (std::is_same_v<Value, Bundle>) {
            if (!value->enabled) return;
            settings.push_back({&key, name, "true"});
            for (const std::string& soname : value->exclude)
              settings.push_back({&key, name + ".exclude", soname});
          } else if (*value) {
            settings.push_back({&key, name, name_of(**value)});
          }
        },
        field_of(key, recipe));
  }
  return settings;
}

std::string recipe_digest(const Recipe& recipe) {
  std::map<std::string, std::string> by_name;  // so that the table's order does not count
  for (const Setting& setting : settings_of(recipe)) {
    if (setting.key->affects == Affects::wheel) by_name[setting.name] += setting.value + '\0';
  }
  Sha256 hash;
  for (const auto& [name, values] : by_name)
    hash.update(fmt::format("{}={}:{}", name, values.size(), values));
  return to_hex(hash.finish());
}

}  // namespace tebuild::model
