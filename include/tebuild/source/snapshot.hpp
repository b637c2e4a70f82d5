#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include <nlohmann/json_fwd.hpp>
#include "tebuild/model/patches.hpp"
#include "tebuild/model/tuple.hpp"
#include "tebuild/source/exclusions.hpp"

namespace tebuild::source {

class SourceArchive;

/// A project's files and git state, as every build of one run gets them.
struct Snapshot {
  std::string origin;  // as the user named it
  fs::path folder;
  /// Of the files, the commit and its tags. It is the same on every machine that has them.
  std::string digest;
  /// Of the rest that the container's git can see, which clones differ in: the branch, other tags, the depth.
  std::string history;
  bool is_sdist = false;
  std::string version;        // an sdist's
  std::string revision;       // a checkout's: "COMMIT (DESCRIPTION)", or "COMMIT" where no tag is in reach
  std::optional<bool> dirty;  // whether the files differ from that commit's
  std::string epoch;          // the time of its last change, for SOURCE_DATE_EPOCH
  std::shared_ptr<SourceArchive> archive;  // none for an sdist that is not downloaded yet
  std::string ref;                         // that it was taken at, if it is not the working tree
  std::shared_ptr<const void> checkout;    // keeps the files of that ref
  /// They are in `archive`, and change nothing above: rows with different patches have one source.
  model::Patches patches;
  std::exception_ptr refusal;  // why they do not apply, where other rows are to be built all the same

  /// The origin and the ref, for messages.
  std::string name() const { return ref.empty() ? origin : origin + " at " + ref; }
  /// Where on this machine a file of the source can be read.
  fs::path locate(const fs::path& file) const;
  /// The manifest's `source`.
  model::Variables record() const;
  /// Whether that record, from a manifest, is of this snapshot.
  bool is_recorded_in(model::Variables recorded) const {
    return recorded["digest"] == digest && recorded["history"] == history;
  }
};

struct SnapshotOptions {
  ExclusionRules exclusions;
  /// Where the files are copied to. Without it they are only read, and no digest is stored in the cache.
  fs::path scratch;
  bool use_cache = true;  // for digests and unpacked sdists
  /// Whether its wheels probably exist. If so, and its digest is in the cache, no file is read until one is
  /// needed.
  std::function<bool(const Snapshot&)> is_built;
};

Snapshot take_folder(const fs::path& folder, const SnapshotOptions& options);
/// Unpacks the archive in the cache, once.
Snapshot take_sdist(const fs::path& file, const SnapshotOptions& options);
/// Takes a folder or an sdist as it was at a git ref.
Snapshot take_at_ref(const fs::path& source, const std::string& ref, SnapshotOptions options);
/// The same source, with patches applied to the files that builds get. Throws if one does not apply.
Snapshot with_patches(Snapshot snapshot, model::Patches patches, const fs::path& scratch);

/// "NAME==VERSION" for "pypi:NAME==VERSION", and "" for a path.
std::string index_requirement(const std::string& origin);

// What `wheel --dry-run` says of a snapshot.

std::string report_text(const Snapshot& snapshot);
nlohmann::json report_json(const Snapshot& snapshot);

/// Warns if the package in `directory` takes its version from git, and a shallow clone hides every tag.
void warn_of_hidden_tags(const Snapshot& snapshot, const fs::path& directory);

}  // namespace tebuild::source
