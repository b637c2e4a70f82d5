#pragma once

#include "tebuild/github/repository.hpp"
#include "tebuild/publish/destinations.hpp"

namespace tebuild::publish {

github::Repository repository_for(const PublishRequest& request, const model::Project& project);

/// Is each target on the release, whole, and at the address that an installer asks for? `version` is "" where
/// the release has to tell it.
Audit audit_github(const Assignment& job, const std::string& version);

void survey_github(const Assignment& job, const std::string& version, Holdings& holdings);

}  // namespace tebuild::publish
