#include "tebuild/source/listing.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <utility>

#include "tebuild/base/error.hpp"
#include "tebuild/source/git.hpp"

namespace tebuild::source {
namespace {

using Type = SourceFile::Type;
using Tracking = SourceFile::Tracking;

std::string as_prefix(const std::string& path) { return path.empty() ? "" : path + "/"; }

/// The repository whose top is this very folder.
std::optional<Repository> repository_at(const fs::path& folder) {
  if (!fs::exists(folder / ".git")) return std::nullopt;
  std::optional<Repository> found = find_repository(folder);
  return found && found->folder == folder ? found : std::nullopt;
}

enum class Kind { may_contain_checkouts, plain_folder, unpacked };

class Lister {
 public:
  Lister(Listing start, const ExclusionRules& rules, Kind kind)
      : listing_(std::move(start)), exclusions_(rules, listing_.top, listing_.prefix), kind_(kind) {}

  Listing list() {
    if (listing_.repositories.empty()) {
      add_folder("");
    } else {
      add_scope(listing_.prefix);
    }
    // Following a link may add files, and links among them.
    for (std::size_t index = 0; index < listing_.files.size(); ++index) {
      if (listing_.files[index].type == Type::link) follow_link(listing_.files[index]);
    }
    const auto by_path = [](const SourceFile& left, const SourceFile& right) {
      return left.path < right.path;
    };
    if (!std::is_sorted(listing_.files.begin(), listing_.files.end(), by_path))
      std::ranges::sort(listing_.files, by_path);
    refuse_absent_submodules();
    for (const auto& [link, target] : link_targets_) check_link_target(listing_, link, target);
    for (const auto& [path, reason] : left_out_)
      listing_.left_out.push_back({listing_.from_source(path), reason});
    return std::move(listing_);
  }

 private:
  bool is_left_out(const std::string& path, bool is_folder, bool is_tracked) {
    const LeftOut* left_out = exclusions_.of(path, is_folder, is_tracked);
    if (left_out != nullptr) left_out_.emplace(left_out->path, left_out->reason);
    return left_out != nullptr;
  }

  void add_file(SourceFile file) {
    const std::string place = listing_.place_of(file);
    struct stat status {};
    if (lstat(place.c_str(), &status) != 0) {
      if (errno != ENOENT && errno != ENOTDIR) sys::throw_file_error("read", place);
      if (file.tracking == Tracking::clean) throw EditedMeanwhile(place);
      return;
    }
    file.stamp = FileStamp(status);
    if (S_ISLNK(status.st_mode)) {
      file.type = Type::link;
      file.link_target = fs::read_symlink(place).string();
    } else if (!S_ISREG(status.st_mode)) {
      if (!S_ISDIR(status.st_mode)) left_out_.emplace(file.path, "not a file, a folder or a link");
      return;
    } else if (file.tracking != Tracking::clean) {  // git knows better where a file system has no modes
      file.type = (status.st_mode & S_IXUSR) != 0 ? Type::executable : Type::file;
    } else if (file.type == Type::link) {  // or no links
      file.link_target = sys::read_file(place);
    }
    listing_.files.push_back(std::move(file));
  }

  void add_folder(const std::string& path) {
    std::error_code failure;
    fs::directory_iterator entries(listing_.top / path, failure);
    if (failure) {
      throw Error(
          fmt::format("cannot read {}: {}", printable((listing_.top / path).string()), failure.message()),
          "make it readable, " + listing_.or_exclude(path));
    }
    if (!path.empty() && entries == fs::end(entries))
      listing_.files.push_back({.path = path, .type = Type::empty_folder});
    for (const fs::directory_entry& entry : entries) {
      const std::string name = entry.path().filename().string();
      const std::string inner = as_prefix(path) + name;
      const bool is_folder = !entry.is_symlink() && entry.is_directory();
      if (is_left_out(inner, is_folder, kind_ == Kind::unpacked)) continue;
      if (name == ".git" && kind_ != Kind::unpacked) {
        left_out_.emplace(inner, "not a usable git repository");
      } else if (!is_folder) {
        add_file({.path = inner, .is_in_build_folder = exclusions_.is_in_build_folder(inner)});
      } else if (kind_ != Kind::may_contain_checkouts || !add_repository(inner)) {
        add_folder(inner);
      }
    }
  }

  /// False if the folder is not the top of a checkout.
  bool add_repository(const std::string& path) {
    std::optional<Repository> found = repository_at(listing_.top / path);
    if (!found) return false;
    if (const auto top = listing_.repositories.find("");
        top != listing_.repositories.end() && top->second.objects == found->objects) {
      left_out_.emplace(path, "another worktree of the repository");
      return true;
    }
    add_entries(path + "/", listing_.repositories[path + "/"] = std::move(*found), "");
    return true;
  }

  void add_submodule(const std::string& path) {
    const fs::path folder = listing_.top / path;
    // An interrupted checkout leaves only .git.
    const bool has_files = fs::is_directory(folder) && std::distance(fs::directory_iterator(folder), {}) > 1;
    if (!has_files || !add_repository(path)) absent_submodules_.push_back(path);
  }

  void refuse_absent_submodules() const {
    if (absent_submodules_.empty()) return;
    Strings folders;
    Strings patterns;
    for (const std::string& path : absent_submodules_) {
      folders.push_back(printable((listing_.top / path).string()));
      patterns.push_back(printable(listing_.from_source(path)));
    }
    const bool is_one = folders.size() == 1;
    throw Error(fmt::format("the git submodule{} {} {} not checked out", is_one ? "" : "s",
                            join(folders, ", "), is_one ? "is" : "are"),
                fmt::format("run `git submodule update --init --recursive`, or add {} to `project.exclude`",
                            join(patterns, ", ")));
  }

  void add_entries(const std::string& prefix, Repository& repository, const std::string& scope) {
    const std::vector<GitEntry> entries = list_entries(repository, scope);
    for (const GitEntry& entry : entries) {
      if (entry.state < GitEntry::State::untracked) exclusions_.note_tracked(prefix + entry.path);
    }
    const Strings earlier_scopes = prefix.empty() ? scopes_ : Strings{};
    std::vector<SourceFile> sparse;
    for (const GitEntry& entry : entries) {
      if (!is_in(earlier_scopes, entry.path)) add_entry(prefix, repository, entry, sparse);
    }
    if (!sparse.empty()) add_sparse_files(prefix, repository, std::move(sparse));
  }

  void add_entry(const std::string& prefix, Repository& repository, const GitEntry& entry,
                 std::vector<SourceFile>& sparse) {
    using State = GitEntry::State;
    const std::string path = prefix + entry.path;
    if (entry.state == State::ignored) {
      left_out_.emplace(path, "ignored by git");
      return;
    }
    const bool is_tracked = entry.state != State::untracked;
    if (is_left_out(path, entry.is_repository, is_tracked)) return;
    if (is_tracked && entry.state != State::clean) repository.changed.push_back(entry.path);
    if (entry.is_repository && is_tracked) {
      repository.submodules.push_back(entry.path);
      add_submodule(path);
    } else if (entry.is_repository) {
      add_repository(path);
    } else if (entry.state != State::deleted) {
      SourceFile file{.path = path,
                      .type = entry.is_link      ? Type::link
                              : entry.executable ? Type::executable
                                                 : Type::file,
                      .tracking = !is_tracked                   ? Tracking::untracked
                                  : entry.state == State::clean ? Tracking::clean
                                                                : Tracking::changed,
                      .is_sparse = entry.is_sparse,
                      .is_in_build_folder = is_tracked && exclusions_.is_in_build_folder(path)};
      if (entry.is_sparse) {
        sparse.push_back(std::move(file));
      } else {
        add_file(std::move(file));
      }
    }
  }

  void add_sparse_files(const std::string& prefix, const Repository& repository,
                        std::vector<SourceFile> files) {
    if (!listing_.sparse_files) listing_.sparse_files = std::make_shared<const sys::TemporaryFolder>();
    Strings paths;
    for (const SourceFile& file : files) paths.push_back(file.path.substr(prefix.size()));
    check_out_sparse_files(repository, paths, listing_.sparse_files->path() / prefix);
    for (SourceFile& file : files) add_file(std::move(file));
  }

  /// Scopes are prefixes: "" or "python/".
  static bool is_in(const Strings& scopes, const std::string& path) {
    return std::ranges::any_of(scopes,
                               [&](const std::string& scope) { return (path + "/").starts_with(scope); });
  }

  void add_scope(const std::string& scope) {
    add_entries("", listing_.repositories.at(""), scope.substr(0, scope.size() - 1));
    scopes_.push_back(scope);
  }

  /// git lists no path inside a submodule, so that takes all of it.
  std::string scope_for(const std::string& path) const {
    fs::path scope;
    for (const fs::path& name : fs::path(path)) {
      scope /= name;
      if (fs::exists(listing_.top / scope / ".git")) break;
    }
    return as_prefix(scope.string());
  }

  void follow_link(SourceFile& link) {
    const std::optional<std::string> target = resolve_link(listing_, link);
    if (!target) return;
    if (exclusions_.of(*target, false, true) == nullptr) link_targets_.emplace(link.path, *target);
    if (!scopes_.empty() && !is_in(scopes_, *target)) add_scope(scope_for(*target));
  }

  Listing listing_;
  Exclusions exclusions_;
  Kind kind_;
  Strings scopes_;  // the parts of the top repository that are listed
  Strings absent_submodules_;
  std::map<std::string, std::string> left_out_;
  std::map<std::string, std::string> link_targets_;
};

/// A folder that its repository ignores, and an sdist that was unpacked into one, are not part of it.
bool belongs_to(const Repository& repository, const fs::path& folder) {
  if (repository.folder == folder || !git_output(folder, {"ls-files", "--", "."}).empty()) return true;
  return !fs::exists(folder / "PKG-INFO") &&
         !git_output(folder, {"ls-files", "--others", "--exclude-standard", "--", "."}).empty();
}

}  // namespace

Listing list_source(const fs::path& folder, const ExclusionRules& rules) {
  Listing listing{.top = fs::canonical(folder), .started = FileStamp::now()};
  const bool use_git = !contains(rules.patterns, ".git");
  std::optional<Repository> repository = use_git ? find_repository(listing.top) : std::nullopt;
  if (repository && belongs_to(*repository, listing.top)) {
    listing.prefix = repository->folder == listing.top
                         ? ""
                         : as_prefix(listing.top.lexically_relative(repository->folder).string());
    listing.top = repository->folder;
    listing.repositories.emplace("", std::move(*repository));
  } else if (use_git && fs::exists(listing.top / ".git")) {
    throw Error(printable((listing.top / ".git").string()) + " is not a usable git repository",
                "run `git worktree repair` if it was moved, or add .git to `project.exclude` to build it as "
                "a plain folder");
  }
  return Lister(std::move(listing), rules, use_git ? Kind::may_contain_checkouts : Kind::plain_folder).list();
}

Listing list_unpacked(const fs::path& folder, const ExclusionRules& rules) {
  Listing listing =
      Lister({.top = fs::canonical(folder), .started = FileStamp::now()}, rules, Kind::unpacked).list();
  for (SourceFile& file : listing.files) file.tracking = Tracking::clean;
  return listing;
}

}  // namespace tebuild::source
