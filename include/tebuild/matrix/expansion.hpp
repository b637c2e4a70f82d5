#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <string>
#include "tebuild/matrix/evaluator.hpp"
#include "tebuild/matrix/release_matrix.hpp"

namespace tebuild::matrix {

/// A combination that did not become a tuple.
struct Dropped {
  model::Tuple values;
  const config::Node* by = nullptr;  // an exclude, or the word `published`; null for --set
  bool unpublished = false;
};

/// What a profile and `--set` change before the file is expanded.
struct Changes {
  std::vector<config::Axis> set;
  const config::Profile* profile = nullptr;
  bool keep_dropped = false;
};

struct Expansion {
  std::shared_ptr<const config::ReleaseFile> file;

  std::vector<model::Target> tuples;
  std::vector<const config::Block*> origins;  // of each tuple
  std::vector<Dropped> dropped;               // on request

  std::vector<model::Target> wheels;                     // of `wheels:` and `companions:`
  std::vector<std::vector<std::uint32_t>> wheel_tuples;  // which tuples each is for

  model::Variables settled;  // those of the run's values that the rows use

  std::vector<std::size_t> selected;  // into `targets()`
  std::vector<bool>
      is_filtered_out;  // for each target: --only or a profile's `only` leaves none of its tuples

  const std::vector<model::Target>& targets() const { return file->has_wheels() ? wheels : tuples; }
  std::vector<std::uint32_t> tuples_of(std::size_t target) const;
  /// Where a tuple's value for `key` was written, or else the tuple.
  const config::Node& origin_of(std::size_t tuple, std::string_view key) const;
};

/// The steps of `expand`. Each reports to the evaluator and carries on.
void expand_tuples(Expansion& expansion, const Changes& changes, Evaluator& evaluator);
void derive_keys(Expansion& expansion, Evaluator& evaluator);
void make_targets(Expansion& expansion, Evaluator& evaluator);
void select_targets(Expansion& expansion, const Selection& selection, const config::Profile* profile);

/// Unselects the rows of the monthly images that `Selection::images` leaves out.
void keep_monthly_images(Expansion& expansion, const std::string& choice);
Strings selected_monthly_images(const Expansion& expansion);
/// The value of --images that keeps exactly these.
std::string images_argument(const Strings& images);

/// Whether the tuple has the key, as a scalar or as leaves.
bool has_root_key(const model::Tuple& tuple, std::string_view key);
/// Adds the keys of `derive` that a core can have by its own values.
void derive_for_core(Evaluator& evaluator, model::Tuple& values);

/// A tuple without the keys of users that `derive` gave it.
model::Tuple without_derived(Evaluator& evaluator, model::Tuple tuple);
/// The tuple of these values, with its derived keys and its id.
model::Target derive_tuple(Evaluator& evaluator, model::Tuple values);

/// Throws Error for wrong usage.
Changes read_changes(const config::ReleaseFile& file, const Selection& selection);
/// KEY=VALUE arguments, with the values of one key as alternatives.
config::Terms read_filters(const config::ReleaseFile& file, const Strings& arguments,
                           std::string_view option);

/// Expands and selects, and leaves what it finds with the evaluator.
Expansion expand(std::shared_ptr<const config::ReleaseFile> file, const Selection& selection,
                 Evaluator& evaluator, bool keep_dropped = false);
/// As `load_release`, without copying the targets.
Expansion expand_file(const fs::path& path, const Selection& selection);
/// For looking at a file: it may have no rows, and fail its `require`.
Expansion expand_leniently(const fs::path& path, const std::string& bytes, const Selection& selection,
                           bool keep_dropped = false);

// `shared_by`: which tuples get one wheel, and on which versions that is built.

/// The same text for all tuples that get one wheel. `tuple` has its recipe.
std::string sharing_group(Evaluator& evaluator, const model::Target& tuple);

/// The tuple with the lowest value of each shared key. It need not be one of the file's, since the oldest
/// Python may be listed only with a later framework.
model::Target lowest_tuple(Evaluator& evaluator, const std::vector<model::Target>& served);

/// Warns of the overrides that would change the build of a served tuple, but do not match the row that is
/// built.
void check_shared_overrides(Evaluator& evaluator, const config::WheelEntry& wheel, const model::Target& row);

}  // namespace tebuild::matrix
