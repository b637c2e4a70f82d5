#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tebuild/publish/destinations.hpp"
#include "tebuild/publish/index/index_destination.hpp"

namespace tebuild::publish {

/// What a release that is out lacks of today's release file, and the commands that add it. Nothing that it
/// has is built again or changed, and each row stands alone.
class Backfill {
 public:
  /// The generated workflow builds no row that it has no place for. A person may have an index of their own.
  enum class Caller { person, workflow };

  /// Asks each destination about the release `request.selection.missing`, and warns of those that are closed.
  explicit Backfill(PublishRequest request, Caller caller = Caller::person);

  const std::string& version() const { return version_; }
  /// The request's selection, without the rows that the release has. It may be empty.
  matrix::Selection selection() const;
  /// The matrix of that selection. With `downloads`, the published wheels that its rows need are fetched
  /// into that folder.
  matrix::ReleaseMatrix load(const fs::path& downloads = {}) const;
  /// Whether there is a row to build, or a published file that a destination or the index lacks.
  bool has_work();

  Preflight preflight() const;
  /// These two publish every row that they can, and only then throw for the others.
  PublishResult add_to_release(const ShowTable& show);
  void add_to_index(const IndexOptions& options, const ShowTable& show);

 private:
  struct Row {
    model::Target target;
    std::optional<PublishedCopy> copy;
    Strings held;    // the destinations that have it
    Strings open;    // those that lack it, and can take it
    Strings closed;  // why the others cannot
    bool is_asked_for = false;
    bool is_to_build = false;
  };

  void survey(const matrix::ReleaseMatrix& whole);
  void choose_rows(Caller caller);
  void report() const;
  const Row* find(const std::string& id) const;
  const IndexEntry* in_index(const Row& row);
  bool is_missing_from_index(const Row& row);
  /// The target with the GPUs that its published file was built for.
  model::Target as_published(const Row& row) const;

  // backfill_set.cpp
  /// The wheels in the output folder for those of the rows to build that `is_expected`.
  WheelSet read_built(const matrix::ReleaseMatrix& release,
                      const std::function<bool(const Row&)>& is_expected);
  void add_published(const Row& row, const fs::path& downloads, WheelSet& set) const;
  /// Returns the ids of the rows that were left out.
  Strings publish_sound_rows(WheelSet set, const std::function<void(const WheelSet&)>& publish_set);

  PublishRequest request_;
  matrix::ReleaseMatrix asked_;
  std::string version_;
  std::vector<Row> rows_;  // each after those that it needs
  std::map<std::string, std::size_t> positions_;
  Holdings holdings_;
  std::string index_url_;  // "" unless the index is a destination
  std::optional<Catalog> catalog_;
  Diagnostics left_out_;
};

/// The tags of the newest `workflow.backfill` releases, newest first, as far as they lack anything.
Strings releases_to_backfill(PublishRequest request);

/// Turns the errors of an audit into warnings where a backfill cannot mend them, or has named them itself.
void accept_gaps(Diagnostics& findings);

}  // namespace tebuild::publish
