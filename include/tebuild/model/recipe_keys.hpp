#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tebuild/model/placeholders.hpp"
#include "tebuild/model/recipe.hpp"
#include "tebuild/model/spelling.hpp"

/// The one table of a wheel's settings. Parsing, overrides, `validate`, `diff` and the digests all read it.
namespace tebuild::model {

using RecipeField = std::variant<std::string*, Strings*, Variables*, bool*, std::optional<Method>*,
                                 std::optional<PlatformKind>*, std::optional<CudaRuntime>*,
                                 std::optional<Compression>*, Bundle*, Commands*, Waivers*>;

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

struct RecipeKey {
  std::string_view name;  // "env", or "test.env" for a key of a section
  RecipeField (*field)(Recipe&);
  Merge merge;
  Phase phase;  // in which its texts are expanded
  Affects affects;
  /// Checks and normalises a text, each item of a list, or each key of a mapping.
  Spelling (*spelling)(std::string_view) = nullptr;
};

const std::vector<RecipeKey>& recipe_keys();

/// Applies one setting of an override. `package_of` gives the package that a requirement is for.
void merge_setting(const RecipeKey& key, const Recipe& from, Recipe& into, const Lookup& package_of);

/// One value of a recipe. A list has one for each item, and a mapping one for each key.
struct Setting {
  const RecipeKey* key;
  std::string name;  // "package", "env.MAX_JOBS"
  std::string value;
};

/// Those that are not empty or false.
std::vector<Setting> settings_of(const Recipe& recipe);

/// A digest of the settings that affect the wheel, as written: it is the same on every machine and for
/// every row that has this recipe, and a new key does not change it until the key is used.
std::string recipe_digest(const Recipe& recipe);

}  // namespace tebuild::model
