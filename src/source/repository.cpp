#include "tebuild/source/repository.hpp"

#include <fmt/core.h>

#include <map>

#include "tebuild/base/error.hpp"
#include "tebuild/source/git.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::source {
namespace {

using State = GitEntry::State;

/// Output in which every record ends with `terminator`.
Strings records_of(std::string_view output, char terminator = '\0') {
  return split(output.substr(0, output.size() - 1), terminator);
}

bool is_below_git_folder(fs::path folder) {
  std::error_code unreadable;
  for (; !fs::exists(folder / ".git", unreadable); folder = folder.parent_path()) {
    if (folder == folder.root_path()) return false;
  }
  return true;
}

[[noreturn]] void refuse_checkout(const fs::path& folder, std::string_view git_says) {
  const std::size_t advice = git_says.find("git config --global --add safe.directory");
  if (advice != std::string_view::npos) {
    throw Error(fmt::format("{} is in a checkout that another user owns, so git does not read it",
                            printable(folder.string())),
                fmt::format("if you trust that user, run `{}`", printable(trim(git_says.substr(advice)))));
  }
  throw Error(fmt::format("git cannot read the checkout at {}:{}", printable(folder.string()),
                          quoted_lines(trim(git_says))));
}

std::string without_credentials(std::string url) {
  const std::size_t scheme = url.find("://");
  if (scheme == std::string::npos) return url;
  const std::size_t at = url.rfind('@', url.find('/', scheme + 3));
  return at == std::string::npos ? url : url.erase(scheme + 3, at - scheme - 2);
}

void read_refs(Repository& repository) {
  const Strings head = records_of(
      run_git(repository.folder, {"rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--"}).out, '\n');
  if (head.size() >= 2) {
    repository.commit = head[0];
    if (head[1] != "HEAD") repository.branch = head[1];
  }
  const std::string refs = git_output(
      repository.folder,
      {"for-each-ref", "--format=%(objectname) %(refname) %(*objectname)", "refs/tags", "refs/replace"});
  for (const std::string& line : records_of(refs, '\n')) {
    const Strings words = split(line, ' ');
    repository.refs += words.at(0) + " " + words.at(1) + "\n";
    if (contains(words, repository.commit) && !repository.commit.empty())
      repository.tags_of_commit.push_back(words[1]);
  }
}

/// An index of our own for some entries, which are lines of `ls-files --stage`. It has none of the flags
/// that make git skip a file.
class ScratchIndex {
 public:
  ScratchIndex(const Repository& repository, std::string_view entries) : folder_(repository.folder) {
    sys::write_file(scratch_.path() / "entries", entries);
    git({"update-index", "-z", "--index-info"}, scratch_.path() / "entries");
  }

  std::string git(Strings arguments, const fs::path& input = {}) const {
    arguments.insert(arguments.begin(), {"-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false",
                                         "-c", "core.ignoreStat=false", "-c", "core.fsmonitor="});
    return git_output(folder_, arguments,
                      {"GIT_INDEX_FILE=" + fs::absolute(scratch_.path() / "index").string()}, input);
  }

 private:
  fs::path folder_;
  sys::TemporaryFolder scratch_;
};

Strings in_scope(Strings arguments, const std::string& scope) {
  if (!scope.empty()) arguments.insert(arguments.end(), {"--", scope});
  return arguments;
}

/// Adds what is not in the index to `entries`, and returns the state of the tracked paths that are not clean.
std::map<std::string, State> read_status(const Repository& repository, const std::string& scope,
                                         std::vector<GitEntry>& entries) {
  const std::string status = git_output(
      repository.folder, in_scope({"status", "--porcelain", "-z", "--untracked-files=all",
                                   "--ignored=matching", "--ignore-submodules=dirty", "--no-renames"},
                                  scope));
  std::map<std::string, State> tracked;
  for (const std::string& record : records_of(status)) {
    const bool is_folder = record.ends_with('/');
    std::string path = record.substr(3, record.size() - (is_folder ? 4 : 3));
    if (record.starts_with("??")) {
      entries.push_back({.path = std::move(path), .state = State::untracked, .is_repository = is_folder});
    } else if (record.starts_with("!!")) {
      entries.push_back({.path = std::move(path), .state = State::ignored});
    } else if (record.starts_with("D ")) {
      entries.push_back({.path = std::move(path), .state = State::deleted});
    } else {
      tracked.emplace(std::move(path), record.starts_with(" D") ? State::deleted : State::changed);
    }
  }
  return tracked;
}

std::string config_value(std::string_view text) {
  return '"' + replace_all(replace_all(replace_all(text, "\\", "\\\\"), "\"", "\\\""), "\n", "\\n") + '"';
}

std::string config_of(const Repository& repository) {
  std::string config = "[core]\nbare = false\n";
  config += repository.object_format == "sha1"
                ? "repositoryformatversion = 0\n"
                : fmt::format("repositoryformatversion = 1\n[extensions]\nobjectformat = {}\n",
                              repository.object_format);
  if (!repository.origin_url.empty())
    config += "[remote \"origin\"]\nurl = " + config_value(repository.origin_url) + "\n";
  // `git submodule update --init` then leaves alone those that were left out. No submodule is named .git.
  config += "[submodule]\nactive = .git\n";
  for (const std::string& path : repository.submodules)
    config += "active = " + config_value(":(top,literal)" + path) + "\n";
  return config;
}

void write_refs_and_config(const Repository& repository, const fs::path& folder) {
  const bool is_detached = repository.branch.empty() && !repository.commit.empty();
  sys::write_file(folder / "HEAD",
                  is_detached ? repository.commit + "\n"
                              : fmt::format("ref: {}\n", repository.commit.empty() ? "refs/heads/main"
                                                                                   : repository.branch));
  sys::write_file(folder / "packed-refs",
                  (repository.branch.empty() ? "" : repository.commit + " " + repository.branch + "\n") +
                      repository.refs);
  sys::write_file(folder / "config", config_of(repository));
  if (!repository.shallow.empty()) sys::write_file(folder / "shallow", repository.shallow);
  sys::write_file(folder / "tebuild-changed", join(repository.changed, std::string_view("\0", 1)));
  // agent/source.py has git overlook the other files that differ. An added one must be ignored.
  std::string ignored;
  for (const std::string& path : repository.patched) {
    ignored += '/';
    for (const char c : path) ignored += (contains("\\*?[ ", {&c, 1}) ? "\\" : "") + std::string(1, c);
    ignored += '\n';
  }
  if (!ignored.empty()) sys::write_file(folder / "info/exclude", ignored);
  fs::create_directories(folder / "refs");
}

/// The new repository borrows the user's objects for a moment. It has no promisor remote, so git skips
/// what a partial clone is missing instead of fetching it.
void pack_objects(const Repository& repository, const fs::path& folder) {
  const fs::path alternates = folder / "objects/info/alternates";
  const fs::path list = folder / "objects/list";
  const Strings variables = {"GIT_DIR=" + folder.string()};
  sys::write_file(alternates, repository.objects.string() + "\n");
  sys::write_file(list, git_output(folder,
                                   {"--no-replace-objects", "rev-list", "--objects", "--no-object-names",
                                    "--missing=allow-any", "--all"},
                                   variables));
  // Deltas that exist are reused. Looking for more would take longer than copying does.
  git_output(folder,
             {"pack-objects", "--quiet", "--window=0", "--compression=1", "--delta-base-offset",
              "objects/pack/pack"},
             variables, list);
  fs::remove(alternates);
  fs::remove(list);
}

}  // namespace

std::optional<Repository> find_repository(const fs::path& folder) {
  if (!is_below_git_folder(folder)) return std::nullopt;
  if (!sys::find_program("git")) {
    throw Error(ExitCode::environment,
                printable(folder.string()) + " is in a git checkout, and git is not on PATH",
                "install git, or add .git to `project.exclude` to build it as a plain folder");
  }
  const sys::ProcessResult found = run_git(folder, {"rev-parse", "--show-cdup", "--git-path", "objects",
                                                    "--git-path", "shallow", "--show-object-format"});
  if (contains(found.err, "not a git repository")) return std::nullopt;
  const Strings lines = records_of(found.out, '\n');
  if (!found.ok() || lines.size() != 4) refuse_checkout(folder, found.err);
  Repository repository{.folder = fs::canonical(folder / lines[0]),
                        .objects = fs::canonical(folder / lines[1]),
                        .object_format = lines[3]};
  if (fs::exists(folder / lines[2])) repository.shallow = sys::read_file(folder / lines[2]);
  repository.origin_url =
      without_credentials(std::string(trim(run_git(folder, {"config", "remote.origin.url"}).out)));
  read_refs(repository);
  return repository;
}

std::vector<GitEntry> list_entries(const Repository& repository, const std::string& scope) {
  std::vector<GitEntry> entries;
  std::map<std::string, State> not_clean = read_status(repository, scope, entries);
  const std::size_t first_tracked = entries.size();
  std::string unwatched;  // `status` does not look at files marked skip-worktree or assume-unchanged
  // A record is "TAG MODE ID STAGE\tPATH". A path with a conflict has several.
  for (const std::string& record :
       records_of(git_output(repository.folder, in_scope({"ls-files", "-z", "--stage", "-v"}, scope)))) {
    const std::string_view mode = std::string_view(record).substr(2, 6);
    GitEntry entry{.path = record.substr(record.find('\t') + 1),
                   .executable = mode == "100755",
                   .is_link = mode == "120000",
                   .is_repository = mode == "160000"};
    if (entries.size() > first_tracked && entries.back().path == entry.path) continue;
    const bool is_skipped = record[0] == 'S' || record[0] == 's';
    entry.is_sparse = is_skipped && !fs::exists(fs::symlink_status(repository.folder / entry.path));
    if ((is_skipped || record[0] == 'h') && !entry.is_sparse) unwatched += record.substr(2) + '\0';
    entries.push_back(std::move(entry));
  }
  if (!unwatched.empty()) {
    for (const std::string& path :
         records_of(ScratchIndex(repository, unwatched).git({"ls-files", "-z", "--modified"})))
      not_clean.emplace(path, State::changed);
  }
  for (std::size_t index = first_tracked; index < entries.size(); ++index) {
    if (const auto found = not_clean.find(entries[index].path); found != not_clean.end())
      entries[index].state = found->second;
  }
  return entries;
}

void check_out_sparse_files(const Repository& repository, const Strings& paths, const fs::path& destination) {
  const sys::TemporaryFolder scratch;
  sys::write_file(scratch.path() / "paths", join(paths, std::string_view("\0", 1)));
  // The whole index, since .gitattributes files may be left out too.
  ScratchIndex(repository, git_output(repository.folder, {"ls-files", "-z", "--stage"}))
      .git({"checkout-index", "--force", "-z", "--stdin",
            "--prefix=" + (fs::absolute(destination) / "").string()},
           scratch.path() / "paths");
}

void export_repository(const Repository& repository, const std::string& git_folder, const fs::path& scratch,
                       sys::TarWriter& tar) {
  const sys::TemporaryFolder temporary(fs::absolute(scratch));
  write_refs_and_config(repository, temporary.path());
  pack_objects(repository, temporary.path());
  tar.add_copy(git_folder, temporary.path());
}

}  // namespace tebuild::source
