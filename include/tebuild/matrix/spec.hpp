#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tebuild/matrix/compatibility.hpp"
#include "tebuild/matrix/condition.hpp"
#include "tebuild/model/target.hpp"

/// A release file as it is written: read and checked, and not yet expanded.
namespace tebuild::matrix {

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
  mutable bool has_matched = false;  // of an exclude

  const Axis* find(std::string_view key) const;
};

struct Case {
  Condition when;
  std::string text;  // a template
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
  std::vector<Node::Field> settings;
};

struct WheelSpec {
  model::Recipe recipe;
  const Node* node = nullptr;  // its name
  Condition when;
  std::vector<Override> overrides;
};

struct Requirement {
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
};

struct Spec {
  /// Throws FindingsError only if nothing can be read; other findings are in `document`.
  Spec(const std::filesystem::path& file, std::string bytes);

  Document document;
  Reader reader;
  Compatibility table;

  Block matrix;
  std::vector<Block> includes;
  std::vector<Block> excludes;
  std::vector<Block> tuples;
  std::vector<Derivation> derive;
  std::vector<Requirement> require;
  std::vector<Case> runners;
  std::vector<Derivation> row;
  std::vector<Profile> profiles;
  model::Project project;
  std::vector<WheelSpec> wheels;  // companions, cores, extensions; each after what it needs
  Strings waived;

  std::map<std::string, std::string> keys;  // of all tuples, by their lowercase form
  std::vector<const Node*> recipe_texts;    // to say where a recipe's text was written
  bool lacks_tuples = false;                // some could not be read, so "matches nothing" would mislead

  /// The file's spelling of a key that some tuple has, or "". Like GitHub, this ignores case.
  std::string spelling_of(std::string_view key) const;
  Strings key_names() const;
  bool has_wheels() const { return !wheels.empty() && !is_companion(wheels.back().recipe); }
  static bool is_companion(const model::Recipe& recipe);
};

/// The parts of reading, each in the file of its name.
void read_matrix(Spec& spec, const Node& section);
std::vector<Block> read_tuples(Spec& spec, const Node& section);
Block read_axes(Spec& spec, const Node& node, std::string_view what);
/// Enters a key of tuples in `spec.keys` and returns its spelling, or "" if it cannot be one.
std::string declare_key(Spec& spec, const Node& key);
/// What one text stands for on an axis: a value, no value, or all that are published.
std::vector<Value> values_of(const Spec& spec, const std::string& key, const std::string& text,
                             const Node* node, model::Spelling& spelling);

Condition read_condition(Spec& spec, const Node& node, bool may_name_wheel);
/// Reports the placeholders of `node` that are neither a tuple's nor among `more`.
void check_template(Spec& spec, const Node& node, const Strings& more);

void read_wheels(Spec& spec, const Node* wheels, const Node* companions);
/// Scalars replace, mappings merge, and lists grow, where a pin replaces an earlier one of its package.
void apply_settings(Reader& reader, const std::vector<Node::Field>& settings, model::Recipe& recipe);
/// "nvidia-nccl-cu12" of "NVIDIA_nccl_cu12==2.27; os_name == 'posix'"
std::string requirement_name(std::string_view requirement);

}  // namespace tebuild::matrix
