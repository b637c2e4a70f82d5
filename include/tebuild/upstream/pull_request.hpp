#pragma once

#include <string>

#include "tebuild/base/text.hpp"

namespace tebuild::upstream {

/// Proposes the release file as it is now against the checkout's commit, and says how each new row's
/// rehearsal ended. `results` has `ID.json` from `wheel --rehearse --json`, and perhaps `summary.md` from
/// `outdated`. The same versions always get the same branch, whose later commits are never overwritten.
/// Returns the pull request's address.
std::string open_pull_request(const fs::path& file, const fs::path& results);

}  // namespace tebuild::upstream
