#include "tebuild/source/git.hpp"

#include <fmt/core.h>

#include "tebuild/base/error.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::source {
namespace {

Strings git_command(const fs::path& folder, const Strings& arguments) {
  Strings argv = {"git", "--no-optional-locks", "--literal-pathspecs", "-C", folder.string()};
  argv.insert(argv.end(), arguments.begin(), arguments.end());
  return argv;
}

}  // namespace

sys::ProcessResult run_git(const fs::path& folder, const Strings& arguments, const Strings& variables,
                           const fs::path& input) {
  Strings argv = {"/usr/bin/env",    "-uGIT_DIR",        "-uGIT_COMMON_DIR",
                  "-uGIT_WORK_TREE", "-uGIT_INDEX_FILE", "-uGIT_OBJECT_DIRECTORY",
                  "LC_ALL=C"};
  for (const Strings& more : {variables, git_command(folder, arguments)})
    argv.insert(argv.end(), more.begin(), more.end());
  return sys::run({.argv = std::move(argv), .input_file = input});
}

std::string git_output(const fs::path& folder, const Strings& arguments, const Strings& variables,
                       const fs::path& input) {
  sys::ProcessResult result = run_git(folder, arguments, variables, input);
  if (result.ok()) return std::move(result.out);
  throw Error(ExitCode::environment, fmt::format("`git {}` failed in {}:{}", shell_words(arguments),
                                                 printable(folder.string()), quoted_lines(trim(result.err))));
}

std::optional<std::string> file_at_revision(const fs::path& file, const std::string& revision) {
  if (!sys::find_program("git"))
    throw Error(ExitCode::environment, "--against needs git, which is not on PATH", "install git");
  const fs::path real = fs::weakly_canonical(fs::absolute(file));
  // In a hook git may set GIT_DIR, and then takes whatever folder it runs in for the top of the tree.
  const fs::path folder = sys::environment("GIT_DIR").empty() ? real.parent_path() : fs::current_path();
  const auto git = [&](const Strings& arguments) { return sys::run({git_command(folder, arguments)}); };
  const sys::ProcessResult commit =
      git({"rev-parse", "--quiet", "--verify", "--end-of-options", revision + "^{tree}"});
  if (!commit.ok()) {
    const std::string_view reason = trim(commit.err);
    throw Error(ExitCode::usage,
                fmt::format("--against {}: {}", printable(revision),
                            reason.empty() ? "git knows no such revision" : printable(reason)),
                "name a branch, tag or commit of the file's repository; in a shallow clone, fetch it first");
  }
  const std::string tree(trim(commit.out));
  const std::string name = real.lexically_relative(folder).string();
  const sys::ProcessResult listing = git({"ls-tree", tree, "--", name});
  if (listing.ok() && listing.out.empty()) return std::nullopt;
  const sys::ProcessResult blob = git({"cat-file", "blob", tree + ":./" + name});
  if (!blob.ok()) {
    throw Error(ExitCode::environment, fmt::format("git cannot read {} at {}: {}", name, printable(revision),
                                                   printable(trim(blob.err))));
  }
  return blob.out;
}

}  // namespace tebuild::source
