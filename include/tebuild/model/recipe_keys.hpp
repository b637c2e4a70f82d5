#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tebuild/model/placeholders.hpp"
#include "tebuild/model/recipe.hpp"
#include "tebuild/model/value_types.hpp"

/// The one table of a wheel's settings. Parsing, overrides, `validate`, `diff`, the record of a build, the
/// schema and the manual's table all follow from it.
namespace tebuild::model {

using RecipeField =
    std::variant<std::string*, Strings*, Template*, Templates*, TemplateMap*, Commands*, bool*, Quantity*,
                 std::optional<Method>*, std::optional<PlatformKind>*, std::optional<CudaRuntime>*,
                 std::optional<Compression>*, Bundle*, RunnerCases*, Waivers*, Downloads*, Downloader*>;

/// What an override does to the value that is already there.
enum class Merge {
  replace,
  add,   // lists grow and mappings merge
  pins,  // as `add`, and a requirement replaces an earlier one of its package
};

/// What a change of the setting can change.
enum class Affects {
  wheel,    // the file or its name
  process,  // only how it is fetched, built or tested
};

/// The kinds of wheel that take a key. The others may give it only its default.
enum class TakenBy { all, wheels, compiled, extensions };
constexpr auto enum_names(TakenBy) {
  return std::array{"all", "not sdists", "cores and extensions", "extensions"};
}

struct RecipeKey {
  std::string_view name;  // "env", or "test.env" for a key of a section
  RecipeField (*field)(Recipe&);
  const ValueType& type;
  TakenBy taken_by;
  Merge merge;
  Phase phase;  // in which its texts are expanded. The agent gets those of the `build` phase
  Affects affects;
  std::string_view description;

  bool is_taken_by(WheelKind kind) const;
};

const std::vector<RecipeKey>& recipe_keys();

/// Applies one setting of an override. `row` expands the requirements, to tell their packages.
void merge_setting(const RecipeKey& key, const Recipe& from, Recipe& into, const Lookup& row);
/// The package that a requirement is for in a row. A placeholder that only a build knows stands for itself.
std::string pinned_package(const Template& pin, const Lookup& row);

/// One value of a recipe. A list has one for each item, and a mapping one for each key.
struct Setting {
  const RecipeKey* key;
  std::string name;  // "package", "env.MAX_JOBS"
  Template value;
};

/// The settings that are not empty or false.
std::vector<Setting> settings_of(const Recipe& recipe);

/// The values of the keys of the `build` phase, expanded, by the keys' names.
nlohmann::json settings_for_build(const Recipe& recipe, const Variables& names);

/// A digest of the settings that affect the wheel, as written: it is the same on every machine and for
/// every row that has this recipe, and a new key does not change it until the key is used.
std::string recipe_digest(const Recipe& recipe);

}  // namespace tebuild::model
