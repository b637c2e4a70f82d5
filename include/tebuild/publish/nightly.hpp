#pragma once

#include <string>
#include <vector>

#include "tebuild/publish/commands.hpp"

namespace tebuild::publish {

/// The builds of the newest version on the request's release. None if there is no such release.
std::vector<model::Manifest> newest_builds(const PublishRequest& request);

/// Whether tonight's nightly is worth building: the source, the release file or torch's nightly has changed,
/// or the last run did not finish. Says why. `version` is the one that it would have, or "".
bool is_nightly_due(const PublishRequest& request, const matrix::ReleaseMatrix& release,
                    const std::string& version);

}  // namespace tebuild::publish
