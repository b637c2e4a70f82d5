#include "tebuild/publish/one_commit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "tebuild/matrix/expansion.hpp"
#include "tebuild/model/placeholders.hpp"
#include "tebuild/publish/as_asked.hpp"
#include "tebuild/publish/findings.hpp"
#include "tebuild/publish/release_tag.hpp"
#include "tebuild/source/git.hpp"

namespace tebuild::publish {
namespace {

/// The answer of `git rev-parse`, or "" where there is no git, no repository or no such revision.
std::string rev_parse(const fs::path& folder, Strings arguments) {
  if (!fs::is_directory(folder) || !sys::find_program("git")) return {};
  arguments.insert(arguments.begin(), "rev-parse");
  const sys::ProcessResult result = source::run_git(folder, arguments);
  return result.ok() ? std::string(trim(result.out)) : "";
}

/// The commit that all wheels of one source must have.
struct ExpectedCommit {
  std::string commit;
  std::string reason;  // completes "but …"
  bool is_of_tag = false;
};

class CommitChecker {
 public:
  CommitChecker(const matrix::ReleaseMatrix& release, const std::string& tag, const std::string& tag_commit,
                Severity severity, bool adds_to_old_release)
      : release_(release),
        tag_(tag),
        tag_commit_(tag_commit),
        severity_(severity),
        adds_to_old_release_(adds_to_old_release) {}

  void check(const model::Manifest& manifest, const model::Target* target, bool is_published) {
    const std::string name = (is_published ? "the published " : "") + manifest.asset;
    const char* fix = is_published
                          ? "build it again from the tag and pass --replace, or pass --allow-mismatch"
                      : tag_.empty() ? "commit the changes and run `tebuild wheel`, or pass --allow-mismatch"
                                     : "check out the tag and run `tebuild wheel`, or pass --allow-mismatch";
    // An old release was made with an old release file, and what it has stays as it is.
    const bool is_settled = is_published && adds_to_old_release_;
    if (value_or_empty(manifest.source, "dirty") == "true")
      report("dirty-source", name + " was built from a tree with uncommitted changes", fix, is_settled);
    if (tag_.empty()) return;
    const std::optional<model::Differences> settings =
        is_settled ? model::Differences() : other_settings(release_, manifest);
    if (!settings) ++not_compared_["the recipe of {} was not compared: it is not known"];
    if (is_published && settings && !settings->empty()) {
      report("other-recipe",
             fmt::format("{} was built for another recipe than \"{}\" has now: {}", name, manifest.wheel,
                         describe(*settings)),
             fix);
    }

    const std::string commit = commit_of(manifest);
    if (commit.empty() || target == nullptr) {
      ++not_compared_["the commit of {} was not compared: it is not known"];
      return;
    }
    ExpectedCommit& expected = expected_for(*target);
    if (expected.commit.empty()) expected = {commit, name + " from"};
    if (!expected.is_of_tag && has_version_in_tag(release_.project))
      ++not_compared_["the commit of {} was not compared with the tag's, which is not known"];
    if (commit == expected.commit) return;
    report(
        "other-commit",
        fmt::format("{} was built from commit {}, but {} {}", name, commit, expected.reason, expected.commit),
        fix, is_settled && expected.is_of_tag);
  }

  Diagnostics finish() {
    for (const auto& [message, count] : not_compared_) {
      findings_.push_back(finding(Severity::unverified, "", "not-compared",
                                  replace_all(message, "{}", counted(count, "file"))));
    }
    return findings_;
  }

 private:
  void report(const char* rule, const std::string& message, const char* fix, bool only_warn = false) {
    const Severity severity = only_warn ? Severity::warning : severity_;
    findings_.push_back(finding(severity, "", rule, message, severity == Severity::error ? fix : ""));
  }

  ExpectedCommit& expected_for(const model::Target& target) {
    const std::string own = model::expand_loosely(target.recipe->source, release_.project, target);
    const auto [entry, is_new] = by_source_.try_emplace(own);
    // A rolling tag, such as `nightly`, does not name the commit of its wheels.
    if (is_new && has_version_in_tag(release_.project)) {
      const std::string commit = commit_of_tag(own);
      entry->second = {commit, fmt::format("the tag {} is", tag_), !commit.empty()};
    }
    return entry->second;
  }

  /// The host's tag says nothing about a source in another repository, such as a submodule.
  std::string commit_of_tag(const std::string& own_source) const {
    const model::Project& project = release_.project;
    const fs::path folder = project.folder / (own_source.empty() ? project.source : own_source);
    const std::string theirs = rev_parse(folder, {"--show-toplevel"});
    const std::string ours = rev_parse(project.folder, {"--show-toplevel"});
    const bool is_hosted = theirs.empty() || ours.empty() ? own_source.empty() : theirs == ours;
    if (is_hosted && !tag_commit_.empty()) return tag_commit_;
    return rev_parse(folder, {"--quiet", "--verify", "refs/tags/" + tag_ + "^{commit}"});
  }

  const matrix::ReleaseMatrix& release_;
  const std::string& tag_;
  const std::string& tag_commit_;
  Severity severity_;
  bool adds_to_old_release_;
  std::map<std::string, ExpectedCommit> by_source_;
  std::map<std::string, std::size_t> not_compared_;
  Diagnostics findings_;
};

/// The target of a published build, or else one of the same wheel that has the same source for every row.
const model::Target* target_like(const matrix::ReleaseMatrix& release, const model::Manifest& manifest) {
  const model::Target* found = nullptr;
  for (const model::Target& target : release.universe) {
    if (target.id == manifest.id) return &target;
    if (target.recipe->name == manifest.wheel && target.recipe->source.placeholders().empty())
      found = &target;
  }
  return found;
}

}  // namespace

std::string commit_of(const model::Manifest& manifest) {
  const std::string revision = value_or_empty(manifest.source, "revision");  // "COMMIT (v1.0-3-gabc)"
  return revision.substr(0, revision.find(' '));
}

Diagnostics check_one_commit(const matrix::ReleaseMatrix& release, const WheelSet& set,
                             const std::string& tag, const PublishedBuilds& published, Severity severity) {
  const auto is_from_ref = [](const BuiltWheel& wheel) { return wheel.manifest.source.contains("ref"); };
  CommitChecker checker(release, tag, published.tag_commit, severity,
                        set.is_backfill || std::ranges::any_of(set.wheels, is_from_ref));
  for (const BuiltWheel& wheel : set.wheels) checker.check(wheel.manifest, &wheel.target, wheel.is_published);
  Diagnostics findings;
  for (const model::Manifest& manifest : published.manifests) {
    if (manifest.version != set.version()) continue;
    checker.check(manifest, target_like(release, manifest), true);
    for (const model::Difference& core :
         compare(manifest.record(), {{model::Input::cores, published.new_hashes}})) {
      if (!core.was) continue;
      findings.push_back(
          finding(Severity::warning, "", "other-needs",
                  fmt::format("since the published {} was built, {}", manifest.asset, describe(core)),
                  "build " + manifest.id + " again, and pass --replace"));
    }
  }
  append(findings, checker.finish());
  return findings;
}

}  // namespace tebuild::publish
