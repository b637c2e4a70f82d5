#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "tebuild/matrix/release.hpp"
#include "tebuild/matrix/spec.hpp"

namespace tebuild::matrix {

/// A combination that is no tuple.
struct Dropped {
  model::Tuple values;
  const Node* by = nullptr;  // an exclude, or the word `published`; null for --set
  bool unpublished = false;
};

/// What a profile and `--set` change before the file is expanded.
struct Changes {
  std::vector<Axis> set;
  const Profile* profile = nullptr;
  bool keep_dropped = false;
};

struct Expansion {
  std::shared_ptr<Spec> spec;  // its document collects the findings

  std::vector<model::Target> tuples;
  std::vector<const Block*> origins;  // of each tuple
  std::vector<Dropped> dropped;       // on request

  std::vector<model::Target> wheels;                     // of `wheels:` and `companions:`
  std::vector<std::vector<std::uint32_t>> wheel_tuples;  // which tuples each is for

  std::vector<std::size_t> selected;  // into `targets()`

  const std::vector<model::Target>& targets() const { return spec->has_wheels() ? wheels : tuples; }
  std::vector<std::uint32_t> tuples_of(std::size_t target) const;
  /// Where a tuple's value for `key` was written, or else the tuple.
  const Node& origin_of(std::size_t tuple, std::string_view key) const;
};

/// The steps of `expand_file`. Each reports to the document and carries on.
void expand_tuples(Expansion& expansion, const Changes& changes);
void derive_keys(Expansion& expansion);
void check_require(const Expansion& expansion);
void make_targets(Expansion& expansion);
void select_targets(Expansion& expansion, const Selection& selection, const Profile* profile);

/// A case's text for a row. Where the row lacks a placeholder: nothing, and a finding if `report`.
using Placeholders = std::function<std::optional<std::string>(std::string_view name)>;
std::optional<std::string> evaluate(Spec& spec, const Case& chosen, const model::Tuple& row,
                                    const Placeholders& placeholders, bool report);
const Case* first_match(const std::vector<Case>& cases, const model::Tuple& row,
                        const std::string* wheel = nullptr);
/// Whether the tuple has the key, as a scalar or as leaves.
bool has_root_key(const model::Tuple& tuple, std::string_view key);
/// Adds the keys of `derive` that a core can have by its own values.
void derive_for_core(Spec& spec, model::Tuple& values);

/// Throws Error for wrong usage.
Changes read_changes(const Spec& spec, const Selection& selection);
/// KEY=VALUE arguments, with the values of one key as alternatives.
Terms read_filters(const Spec& spec, const Strings& arguments, std::string_view option);

/// Expands and selects, and leaves what it finds in the document.
Expansion expand_spec(std::shared_ptr<Spec> spec, const Selection& selection, bool keep_dropped = false);
/// As `load_release`, without copying the targets.
Expansion expand_file(const std::filesystem::path& file, const Selection& selection);
/// For looking at a file: it may have no rows, and fail its `require`.
Expansion expand_leniently(const std::filesystem::path& file, std::string bytes, const Selection& selection,
                           bool keep_dropped = false);
/// Throws FindingsError if the document has errors other than those of the rules `tolerated`.
void stop_on_errors(const Spec& spec, const Strings& tolerated = {});

}  // namespace tebuild::matrix
