#include "tebuild/publish/github/release_state.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/publish/release_tag.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::publish {
namespace {

/// Whether two tags, such as v2.16 and 2.16.0, were probably meant for one version.
bool is_near_tag(const std::string& tag, const std::string& other) {
  const auto from_first_digit = [](const std::string& text) {
    return text.substr(std::min(text.find_first_of("0123456789"), text.size()));
  };
  return is_same_version(from_first_digit(tag), from_first_digit(other));
}

[[noreturn]] void refuse_missing_release(github::Repository& repository, const std::string& tag) {
  std::string message = fmt::format("{} has no release with the tag {} (HTTP 404)", repository.name(), tag);
  for (const github::Release& release : repository.releases()) {
    if (!is_near_tag(tag, release.tag)) continue;
    message +=
        fmt::format("; there is {}, but an installer that asks for {} finds nothing there", release.tag, tag);
    break;
  }
  throw Error(
      printable(message),
      "make that release, or let `publish --create` make it; only a token that may write sees drafts");
}

}  // namespace

std::string repository_name(const model::Project& project, const std::string& stated) {
  for (const std::string& name : {stated, project.repository, sys::environment("GITHUB_REPOSITORY")}) {
    if (!name.empty()) return name;
  }
  throw Error(ExitCode::usage, "no repository is named",
              "set `project.repository` in the release file, or pass --repository OWNER/NAME");
}

std::string release_label(const github::Repository& repository, const std::string& tag) {
  return repository.name() + "@" + printable(tag);
}

ReleaseState read_release_state(github::Repository& repository, const std::string& tag, bool may_create,
                                bool is_rolling) {
  ReleaseState found{.label = release_label(repository, tag), .release = repository.find_release(tag)};
  if (found.release) {
    found.assets = repository.assets(*found.release);
  } else if (!may_create) {
    refuse_missing_release(repository, tag);
  } else if (!is_rolling && !repository.commit_of_tag(tag)) {
    // GitHub would make the tag itself, on whatever the default branch then has.
    throw Error(fmt::format("{} has no tag {} (HTTP 404)", repository.name(), printable(tag)),
                "push the tag first");
  }
  return found;
}

void require_room(const ReleaseState& state, std::size_t more) {
  if (state.release && state.release->immutable) {
    throw Error(state.label + " is an immutable release: it can take no more assets",
                "release a new version from a pushed tag, with `tebuild workflow --trigger tag` or "
                "`tebuild publish --create`, which upload to a draft first");
  }
  if (state.assets.size() + more > github::most_assets) {
    throw Error(fmt::format("{} has {} assets and needs room for {} more, but GitHub allows {}", state.label,
                            state.assets.size(), more, github::most_assets),
                "publish fewer wheels, with --profile or --only");
  }
}

}  // namespace tebuild::publish
