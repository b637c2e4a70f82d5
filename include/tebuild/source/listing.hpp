#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include <optional>
#include "tebuild/base/error.hpp"
#include "tebuild/source/exclusions.hpp"
#include "tebuild/source/repository.hpp"
#include "tebuild/sys/files.hpp"

struct stat;

namespace tebuild::source {

/// What the file system says of a file. No write leaves it as it was. Times are in nanoseconds.
struct FileStamp {
  FileStamp() = default;
  explicit FileStamp(const struct stat& status);
  bool operator==(const FileStamp&) const = default;
  static std::int64_t now();

  std::int64_t size = 0;
  std::int64_t modified = 0;
  std::int64_t changed = 0;
  std::uint64_t inode = 0;
};

struct SourceFile {
  enum class Type { file, executable, link, empty_folder };
  enum class Tracking { untracked, clean, changed };

  std::string path;  // from Listing::top
  Type type = Type::file;
  Tracking tracking = Tracking::untracked;
  bool is_sparse = false;           // it is in Listing::sparse_files
  bool is_in_build_folder = false;  // and stays, because it is tracked
  std::string link_target;
  FileStamp stamp;
};

/// A file was written between being listed and being read.
class EditedMeanwhile : public Error {
 public:
  explicit EditedMeanwhile(const std::string& file)
      : Error(ExitCode::failed, printable(file) + " changed while the source was being copied",
              "run the command again") {}
};

/// Which files belong to a source folder, before any of them is read.
struct Listing {
  fs::path top;                   // of the repository that contains the source, or else the source itself
  std::string prefix;             // from `top` to the source: "" or "python/"
  std::vector<SourceFile> files;  // sorted by path
  std::map<std::string, Repository> repositories;  // by their prefix, so the top one is ""
  std::vector<LeftOut> left_out;                   // with paths from the source
  Strings warnings;
  std::shared_ptr<const sys::TemporaryFolder> sparse_files;
  std::set<std::string> patched;  // the paths that patches changed, added or removed
  std::shared_ptr<const sys::TemporaryFolder> patched_files;
  std::int64_t started = 0;  // FileStamp::now()

  std::string place_of(const SourceFile& file) const;
  /// The first file that is `path` or is in that folder.
  const SourceFile* find(const std::string& path) const;
  /// A path as the user would write it, from the source's folder.
  std::string from_source(const std::string& path) const;
  /// The end of a fix.
  std::string or_exclude(const std::string& path) const;
};

// A symbolic link must lead to the same file in the container. One that leads nowhere stays as it is.

/// Where the link leads, from `listing.top`. Rewrites a link that would not find its way there in a copy,
/// such as an absolute one, and throws if it leads to something outside.
std::optional<std::string> resolve_link(const Listing& listing, SourceFile& link);
/// For a complete listing. Warns if it is without the link's target, or throws if that is outside the source.
void check_link_target(Listing& listing, const std::string& link, const std::string& target);

/// In a checkout, what git tracks or does not ignore; elsewhere, everything. Both without what `rules`
/// exclude. Throws if the source cannot be carried into a container.
Listing list_source(const fs::path& folder, const ExclusionRules& rules);
/// An archive's files all belong to it, as tracked files do. git is not run on a repository among them.
Listing list_unpacked(const fs::path& folder, const ExclusionRules& rules);

}  // namespace tebuild::source
