#pragma once

#include <string>
#include <vector>

#include "tebuild/matrix/diff.hpp"
#include "tebuild/upstream/survey.hpp"

/// `tebuild outdated`: the versions that a release file lacks, and the file with them.
namespace tebuild::upstream {

/// How one key of the file stands against the indexes.
struct KeyState {
  std::string key;
  std::string newest;  // in the file
  Strings newer;       // that exist
  Strings added;       // the values that the file gains
};

struct Update {
  std::string bytes;  // of the file with its additions, in its own encoding
  bool has_changed = false;
  std::vector<KeyState> keys;
  Addition learned;  // for `compatibility:`
  matrix::Expansion after;
  matrix::Comparison wheels;
  Diagnostics left_out;    // for each version that would make the file invalid
  Diagnostics unanswered;  // as in Survey
};

/// `only` limits the tuples that are added, as --only does.
Update plan_update(const fs::path& file, const IndexChoice& indexes, const Strings& only);

/// The keys that have versions in a file: its frameworks, `cuda` and `python`.
Strings versioned_keys(const config::ReleaseFile& file);
/// The values of a key that `after` has and `before` has not, in rising order.
Strings gained_values(const matrix::Expansion& before, const matrix::Expansion& after,
                      const std::string& key);

/// Adds tuples to a file's text: to the lists that it has where that gives just them, and else to `tuples`.
/// `is_sound` judges the text that a list's new value gives.
std::string with_tuples(const fs::path& file, std::string text, const std::vector<model::Tuple>& tuples,
                        const std::function<bool(const std::string&)>& is_sound);
/// The same, but only to `tuples`.
std::string with_entries(const std::string& text, const std::vector<model::Tuple>& tuples);

/// The rows that are new or altered, and so are worth a rehearsal.
std::vector<const model::Target*> changed_rows(const matrix::Expansion& after,
                                               const matrix::Comparison& wheels);

std::string update_text(const Update& update);
std::string update_markdown(const Update& update);
std::string update_json(const Update& update);

}  // namespace tebuild::upstream
