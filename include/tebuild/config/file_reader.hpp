#pragma once

#include <chrono>
#include <string>
#include "tebuild/base/text.hpp"
#include "tebuild/config/node_reader.hpp"
#include "tebuild/config/release_file.hpp"

/// The parts of reading a release file, for the files of this folder.
namespace tebuild::config {

struct FileReader : NodeReader {
  explicit FileReader(ReleaseFile& unread) : NodeReader(unread.document), file(unread) {}

  ReleaseFile& file;
  Strings kept_images;
  model::FindVersion find_version;
  bool may_test_version = false;  // while wheels are read, since tuples are the same for every version
};

// read_axes.cpp
void read_matrix(FileReader& reader, const Node& section);
std::vector<Block> read_tuples(FileReader& reader, const Node& section);
Block read_axes(FileReader& reader, const Node& node, std::string_view what);
/// Enters a key of tuples in `file.keys` and returns its spelling, or "" if it cannot be one.
std::string declare_key(FileReader& reader, const Node& key);

// read_conditions.cpp
Condition read_condition(FileReader& reader, const Node& node, bool may_name_wheel);
void read_require(FileReader& reader, const Node& section);

// version_terms.cpp
/// Reads a term on the project's version, and settles whether it holds.
Term read_version_term(FileReader& reader, const Node::Field& field);

// read_templates.cpp
void read_derive(FileReader& reader, const Node& section);
void read_row(FileReader& reader, const Node& section);
std::vector<Case> read_runners(FileReader& reader, const Node& section);
/// Parses a text that was written at `node`. Reports the placeholders that are neither a tuple's nor among
/// `more`.
model::Template read_template(FileReader& reader, std::string text, const Node& node, const Strings& more);

// read_recipe.cpp
/// Reads the keys of the table from a wheel or an override into `recipe`, and returns those that were there.
/// `other_keys` may stand beside them.
std::vector<const model::RecipeKey*> read_recipe(FileReader& reader, const Node& node, std::string_view what,
                                                 const Strings& other_keys, model::Recipe& recipe);
/// Reads a profile's settings for all wheels.
void read_profile_settings(FileReader& reader, const Node& body, Profile& profile);

// read_publishing.cpp
void read_publishing(FileReader& reader, const Node& root);

// read_wheels.cpp
/// Names of entries of `wheels` and `companions`, which must have been read.
Strings read_wheel_names(FileReader& reader, const Node& list);
void read_wheels(FileReader& reader, const Node* wheels, const Node* companions);

// `{months:5}` in an `image` stands for this month and the four before it, each written YY.MM.

/// Oldest first; none if the text has no valid `{months:N}`. Those of `also` that fit the text are among
/// them, whatever their month, so that an earlier release keeps its rows.
Strings monthly_images(const std::string& text, const Strings& also, std::chrono::year_month now);

std::chrono::year_month current_month();

}  // namespace tebuild::config
