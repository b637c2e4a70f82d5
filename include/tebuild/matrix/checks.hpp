#pragma once

#include <vector>

#include "tebuild/matrix/expansion.hpp"

/// Checks of an expanded file. Each looks at some of `expansion.targets()`, and reports to the document.
namespace tebuild::matrix {

using Positions = std::vector<std::size_t>;

/// That their torch and CUDA exist, and that the CUDA knows their `sm`.
void check_versions(const Expansion& expansion, const Positions& targets);
/// That they have every placeholder of their recipes, and that no other target has their asset name.
void check_names(const Expansion& expansion, const Positions& targets);

/// That no pin of any target has a marker that excludes the target's own platform.
void check_pins(const Expansion& expansion);

/// The asset name as far as the file tells it, with <version> and the like for the rest.
std::string predicted_asset(const model::Project& project, const model::Target& target);
/// A recipe's settings by their keys in the file, such as `env.MAX_JOBS`; lists have an entry per item.
std::vector<model::Tuple::Entry> settings_of(const model::Recipe& recipe);
/// `text` with the placeholders that the row has, and <name> for the others.
std::string expand_loosely(std::string_view text, const model::Project& project, const model::Target& target);
/// Where a recipe's text was written, or else its wheel.
Location locate_text(const Spec& spec, const model::Recipe& recipe, const std::string& text);

}  // namespace tebuild::matrix
