#include "tebuild/source/checkout.hpp"

#include <fmt/core.h>

#include <optional>

#include "tebuild/base/error.hpp"
#include "tebuild/base/log.hpp"
#include "tebuild/base/secrets.hpp"
#include "tebuild/source/git.hpp"
#include "tebuild/source/repository.hpp"

namespace tebuild::source {
namespace {

struct FoundCommit {
  fs::path top;
  fs::path git_folder;  // the one that all worktrees share
  std::string commit;
};

/// The answer of git, or "" if it fails.
std::string git_answer(const fs::path& folder, const Strings& arguments, const Strings& variables = {}) {
  const sys::ProcessResult result = run_git(folder, arguments, variables);
  return result.ok() ? std::string(trim(result.out)) : "";
}

fs::path shared_git_folder(const fs::path& top) {
  return fs::canonical(top / trim(git_output(top, {"rev-parse", "--git-common-dir"})));
}

std::string commit_in(const fs::path& git_folder, const std::string& ref) {
  // A submodule's settings name its working tree, which may be gone.
  return git_answer(git_folder, {"rev-parse", "--quiet", "--verify", "--end-of-options", ref + "^{commit}"},
                    {"GIT_DIR=.", "GIT_WORK_TREE=."});
}

std::optional<FoundCommit> find_commit(const fs::path& source, const std::string& ref) {
  for (fs::path top = repository_around(source); !top.empty();
       top = git_answer(top, {"rev-parse", "--show-superproject-working-tree"})) {
    // The suffix would become a part of a ref such as `:/text`, so that is resolved first.
    const std::string object = git_answer(top, {"rev-parse", "--quiet", "--verify", "--end-of-options", ref});
    const fs::path git_folder = shared_git_folder(top);
    if (const std::string commit = object.empty() ? "" : commit_in(git_folder, object); !commit.empty())
      return FoundCommit{top, git_folder, commit};
  }
  return std::nullopt;
}

/// Makes worktrees that their repositories do not know of. Each has its repository's objects, tags and
/// filters, such as that of Git LFS.
class WorktreeMaker {
 public:
  WorktreeMaker(const ExclusionRules& rules, const fs::path& top, std::string prefix)
      : top_(top), prefix_(std::move(prefix)), exclusions_(rules, top, prefix_) {}

  void make(const FoundCommit& found, const fs::path& folder) {
    sys::write_file(folder / ".git/commondir", found.git_folder.string() + "\n");
    sys::write_file(folder / ".git/HEAD", found.commit + "\n");
    fs::create_directory(folder / ".git/reftable");  // A repository of that format keeps HEAD there.
    git_in(folder, {"update-ref", "--no-deref", "HEAD", found.commit});
    git_in(folder, {"read-tree", "--reset", "-u", "--no-recurse-submodules", found.commit});
    for (const std::string& entry : split(git_in(folder, {"ls-files", "-z", "--stage"}), '\0')) {
      // An entry is "MODE ID STAGE\tPATH".
      if (entry.starts_with("160000 "))
        add_submodule(found, folder, entry.substr(entry.find('\t') + 1), split(entry, ' ').at(1));
    }
  }

 private:
  static Strings undisturbed(Strings arguments) {
    arguments.insert(arguments.begin(), {"-c", "core.hooksPath=/dev/null", "-c", "core.splitIndex=false",
                                         "-c", "core.sparseCheckout=false", "-c", "core.fsmonitor="});
    return arguments;
  }

  static std::string git_in(const fs::path& folder, const Strings& arguments) {
    return git_output(folder, undisturbed(arguments));
  }

  /// Where git keeps the submodule of this path, also after it was moved or removed.
  static fs::path kept_submodule(const FoundCommit& parent, const fs::path& folder, const std::string& path) {
    const Strings query = {"config", "-z", "--file=.gitmodules", "--get-regexp", R"(^submodule\..*\.path$)"};
    for (const std::string& entry : split(run_git(folder, query).out, '\0')) {
      if (!entry.ends_with(".path\n" + path)) continue;
      const std::string_view key = without_prefix(entry, {"submodule."});
      return parent.git_folder / "modules" / key.substr(0, key.rfind(".path\n"));
    }
    return {};
  }

  void add_submodule(const FoundCommit& parent, const fs::path& folder, const std::string& path,
                     const std::string& commit) {
    const std::string from_top = (folder / path).lexically_relative(top_).string();
    if (exclusions_.of(from_top, true, true) != nullptr) return;
    const fs::path today = parent.top / path;
    for (const fs::path& git_folder : {fs::exists(today / ".git") ? shared_git_folder(today) : fs::path(),
                                       kept_submodule(parent, folder, path)}) {
      if (fs::is_directory(git_folder) && !commit_in(git_folder, commit).empty())
        return make({today, git_folder, commit}, folder / path);
    }
    if (!from_top.starts_with(prefix_) && !prefix_.starts_with(from_top + "/")) return;
    log::info("fetching the submodule {}", printable(from_top));
    const sys::ProcessResult fetched =
        run_git(folder, undisturbed({"-c", "submodule.active=.", "submodule", "update", "--checkout",
                                     "--recursive", "--", path}));
    if (fetched.ok() && fs::exists(folder / path / ".git")) return;
    throw Error(
        ExitCode::environment,
        fmt::format("this clone lacks commit {} of the submodule {}, and git cannot fetch it:{}", commit,
                    printable(from_top), quoted_lines(hide_passwords(std::string(trim(fetched.err))))),
        "check that ref out once with its submodules, or add the submodule to `project.exclude`");
  }

  fs::path top_;
  std::string prefix_;
  Exclusions exclusions_;
};

fs::path real_place_of(const fs::path& source) {
  return (fs::weakly_canonical(fs::absolute(source)) / "").parent_path();
}

}  // namespace

fs::path repository_around(const fs::path& source) {
  fs::path folder = real_place_of(source);
  while (!fs::is_directory(folder)) folder = folder.parent_path();
  const std::optional<Repository> repository = find_repository(folder);
  return repository ? repository->folder : fs::path();
}

bool has_ref(const fs::path& source, const std::string& ref) { return find_commit(source, ref).has_value(); }

Checkout check_out(const fs::path& source, const std::string& ref, const ExclusionRules& rules,
                   const fs::path& scratch) {
  const std::optional<FoundCommit> found = find_commit(source, ref);
  if (!found) {
    const fs::path top = repository_around(source);
    throw Error(
        ExitCode::usage,
        printable(top.empty() ? fmt::format("--ref {}: {} is not in a git checkout", ref, source.string())
                              : fmt::format("--ref {}: {} has no such commit", ref, top.string())),
        top.empty() ? "pass that version's folder or sdist as --source instead"
                    : "name a tag, a branch or a commit; `git fetch --tags` gets those of the remote");
  }
  Checkout checkout{std::make_shared<const sys::TemporaryFolder>(scratch.empty() ? fs::temp_directory_path()
                                                                                 : fs::absolute(scratch))};
  const fs::path top = fs::canonical(checkout.folder->path()) / found->top.filename();
  const fs::path inner = real_place_of(source).lexically_relative(found->top);
  WorktreeMaker(rules, top, inner == "." ? "" : inner.string() + "/").make(*found, top);
  checkout.source = inner == "." ? top : top / inner;
  if (fs::exists(checkout.source)) return checkout;
  throw Error(printable(fmt::format("{} has no {} at {}", found->top.string(), inner.string(), ref)),
              "give that version its own `source` or `directory`, in an override with `when: {version: …}`");
}

}  // namespace tebuild::source
