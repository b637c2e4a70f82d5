#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "tebuild/config/compatibility.hpp"
#include "tebuild/config/condition.hpp"
#include "tebuild/config/publishing.hpp"
#include "tebuild/model/recipe_keys.hpp"
#include "tebuild/model/target.hpp"

/// A release file as it is written: read and checked, and not yet expanded. Nothing changes it afterwards.
namespace tebuild::config {

struct Value {
  model::Tuple leaves;         // one for a scalar, and none for `none`
  const Node* node = nullptr;  // null for a value from the command line
  bool from_table = false;     // one of those that `published` stands for
};

struct Axis {
  std::string key;
  const Node* node = nullptr;
  std::vector<Value> values;
};

/// The axes of `matrix`, or one entry of `include`, `exclude` or `tuples`.
struct Block {
  const Node* node = nullptr;
  std::vector<Axis> axes;

  const Axis* find(std::string_view key) const;
};

struct Case {
  Condition when;
  model::Template text;
  const Node* node = nullptr;
};

/// A key of `derive` or `row`. The first case that holds gives its value.
struct Derivation {
  std::string key;
  const Node* node = nullptr;
  std::vector<Case> cases;
};

struct Override {
  Condition when;
  model::Recipe settings;
  std::vector<const model::RecipeKey*> keys;  // those that it sets
};

struct WheelEntry {
  model::Recipe recipe;
  const Node* node = nullptr;  // its name
  Condition when;
  std::vector<Override> overrides;
};

struct RequiredTuple {
  Terms terms;
  const Node* node = nullptr;
};

struct Profile {
  std::string name;
  const Node* node = nullptr;
  Condition only;
  Block set;
  Strings wheels;
  std::vector<Block> tuples;
  std::string tag;  // instead of the project's
  model::Template dev_version;
  model::Template local_version;  // after each wheel's own
  std::optional<Strings> publish_to;
};

struct ReleaseFile {
  /// Throws FindingsError only if nothing can be read; other mistakes are in `findings`.
  /// `images` are monthly images to keep, though their months may have passed.
  /// `find_version` is asked only if a condition tests the project's version.
  ReleaseFile(const fs::path& file, const std::string& bytes, Strings images = {},
              model::FindVersion find_version = {});

  Document document;
  Diagnostics findings;  // the mistakes that left it readable
  Compatibility table;

  Block matrix;
  std::vector<Block> includes;
  std::vector<Block> excludes;
  std::vector<Block> tuples;
  std::vector<Derivation> derive;
  std::vector<RequiredTuple> require;
  std::vector<Case> runners;
  std::vector<Case> test_runners;  // the cases of every `test.runners`
  std::vector<Derivation> row;
  std::vector<Profile> profiles;
  model::Project project;
  std::vector<WheelEntry> wheels;  // companions, cores, extensions; each after what it needs
  Strings waived;                  // the rules that `waive` names alone
  model::Waivers wheel_waivers;    // its entries for wheels, which each recipe has too
  PypiSection pypi;
  IndexSection index;
  WorkflowSection workflow;

  std::map<std::string, std::string> keys;  // of all tuples, by their lowercase form
  Strings frameworks;                       // that its wheels name, beside the default
  std::set<std::string> monthly_images;     // all that a `{months:N}` stands for
  Terms version_terms;                      // of the conditions that test the project's version
  std::string version;                      // that they were settled for; "" is later than any other
  bool has_unread_tuples = false;           // some could not be read, so "matches nothing" would mislead

  /// Whether tebuild gives the key a meaning. The key of a framework that no wheel names is the user's own.
  bool knows(std::string_view key) const { return model::is_known_key(key) || contains(frameworks, key); }
  /// The one spelling of a key's value.
  model::Spelling canonical(std::string_view key, std::string_view text) const;
  /// The file's spelling of a key that some tuple has, or "". Like GitHub, this ignores case.
  std::string spelling_of(std::string_view key) const;
  Strings key_names() const;
  bool has_wheels() const { return !wheels.empty() && !wheels.back().recipe.is_companion(); }
};

/// What one text stands for on an axis: a value, no value, or all that are published.
std::vector<Value> values_of(const ReleaseFile& file, const std::string& key, const std::string& text,
                             const Node* node, model::Spelling& spelling);

/// Throws unless the file's conditions hold for a built `version` as they did for the one that was assumed.
void require_assumed_version(const ReleaseFile& file, const std::string& version);

/// The JSON Schema of release files: data/schema-sections.json, completed from the tables of keys and rules.
std::string schema_text();

}  // namespace tebuild::config
