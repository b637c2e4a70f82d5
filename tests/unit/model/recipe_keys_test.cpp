#include "tebuild/model/recipe_keys.hpp"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <set>

#include "tebuild/model/record.hpp"

namespace tebuild::model {
namespace {

Recipe recipe_with(const RecipeKey& key) {
  Recipe recipe;
  std::visit(
      []<typename Value>(Value* field) {
        if constexpr (std::is_same_v<Value, TemplateMap>) {
          (*field)["name"] = "value";
        } else if constexpr (std::is_same_v<Value, std::string> || std::is_same_v<Value, Strings> ||
                             std::is_same_v<Value, Template> || std::is_same_v<Value, Templates> ||
                             std::is_same_v<Value, Quantity>) {
          *field = Value{"value"};
        } else if constexpr (std::is_same_v<Value, Commands> || std::is_same_v<Value, Waivers> ||
                             std::is_same_v<Value, Downloads>) {
          field->push_back({"value"});
        } else if constexpr (std::is_same_v<Value, RunnerCases>) {
          field->push_back({Template{"value"}});
        } else if constexpr (std::is_same_v<Value, bool>) {
          *field = true;
        } else if constexpr (std::is_same_v<Value, Bundle> || std::is_same_v<Value, Downloader>) {
          field->enabled = true;
        } else {
          field->emplace();
        }
      },
      key.field(recipe));
  return recipe;
}

TEST(RecipeKeys, EachHasAFieldOfItsOwnThatAnOverrideCarries) {
  for (const RecipeKey& key : recipe_keys()) {
    Recipe merged{.publish_to = {}};
    merge_setting(key, recipe_with(key), merged, [](std::string_view pin) { return std::string(pin); });
    const std::vector<Setting> settings = settings_of(merged);
    ASSERT_EQ(settings.size(), 1U) << key.name;
    EXPECT_EQ(settings[0].key, &key);
  }
}

TEST(RecipeKeys, TheDigestChangesWithExactlyThoseThatAffectTheWheel) {
  std::set<std::string> digests = {recipe_digest({})};
  for (const RecipeKey& key : recipe_keys())
    EXPECT_EQ(digests.insert(recipe_digest(recipe_with(key))).second, key.affects == Affects::wheel)
        << key.name;
}

TEST(RecipeKeys, TheRecordNamesEachOne) {
  const auto record_with = [](const Recipe& recipe) {
    return record_of({}, {.recipe = std::make_shared<Recipe>(recipe)});
  };
  for (const RecipeKey& key : recipe_keys()) {
    const Differences found = compare(record_with({}), record_with(recipe_with(key)));
    // A new runner asks for one more test, and not for a new build.
    ASSERT_EQ(found.size(), key.name == "test.runners" ? 0U : 1U) << key.name;
    if (found.empty()) continue;
    EXPECT_TRUE(found[0].name.starts_with(key.name));
    EXPECT_EQ(found[0].contradicts_the_file(), key.affects == Affects::wheel);
  }
}

TEST(RecipeKeys, TheAgentCanGetEachOneOfTheBuildPhase) {
  for (const RecipeKey& key : recipe_keys())
    EXPECT_EQ(settings_for_build(recipe_with(key), {}).contains(key.name), key.phase == Phase::build)
        << key.name;
}

TEST(RecipeKeys, TheDigestThatManifestsStoreStaysTheSame) {
  EXPECT_EQ(recipe_digest({.package = "demo", .env = {{"A", "1"}}}),
            "e0434f02f886220d03073bff272b14fb06a95ca0188aa6825fbf678240bea51a");
}

}  // namespace
}  // namespace tebuild::model
