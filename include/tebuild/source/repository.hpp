#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tebuild/base/text.hpp"
#include "tebuild/sys/tar_writer.hpp"

namespace tebuild::source {

/// The state of one git checkout: the project's, or a submodule's.
struct Repository {
  fs::path folder;            // the top of its working tree
  fs::path objects;           // which worktrees share
  std::string object_format;  // "sha1" or "sha256"
  std::string commit;         // "" before the first one
  std::string branch;         // "refs/heads/main", or "" for a detached HEAD
  std::string refs;           // tags and replacements, as lines of "ID NAME"
  Strings tags_of_commit;
  std::string shallow;     // the commits at which a shallow clone's history ends
  std::string origin_url;  // without credentials
  Strings changed;         // the tracked paths of the snapshot that differ from the commit
  Strings submodules;      // those in the snapshot
  Strings patched;         // the paths that patches touched, which must not make it look dirty
};

/// The repository whose working tree contains `folder`, if there is one. Throws if git cannot read it.
std::optional<Repository> find_repository(const fs::path& folder);

/// A path of a working tree, as git sees it.
struct GitEntry {
  enum class State { clean, changed, deleted, untracked, ignored };

  std::string path;  // from the top of the working tree
  State state = State::clean;
  bool executable = false;
  bool is_link = false;
  bool is_repository = false;  // a submodule, or an untracked checkout
  bool is_sparse = false;      // tracked, but left out by a sparse checkout
};

/// All that is at or below `scope`, which is "" for the whole tree. An ignored folder is one entry.
std::vector<GitEntry> list_entries(const Repository& repository, const std::string& scope);

/// Writes the files that a sparse checkout leaves out below `destination`, as git would check them out.
void check_out_sparse_files(const Repository& repository, const Strings& paths, const fs::path& destination);

/// Adds a self-contained copy of the repository as the folder `git_folder`: its commit, branch, tags and
/// their history, and none of the user's settings, hooks or credentials. It has no index: agent/source.py
/// makes one, with the paths that `git_folder`/tebuild-changed lists.
void export_repository(const Repository& repository, const std::string& git_folder, const fs::path& scratch,
                       sys::TarWriter& tar);

}  // namespace tebuild::source
