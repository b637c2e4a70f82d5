#pragma once

#include <filesystem>
#include <vector>

#include "tebuild/verify/verify.hpp"

namespace tebuild::verify {

/// What a release file promises of the wheel `file`. Its target is the one that the manifest beside it
/// names, or else the one that its name fits. Of several that fit, only what they share is expected.
/// A wheel of no target, or of several, adds to `findings`.
Expectation expectation_in(const model::Project& project, const std::vector<model::Target>& targets,
                           const std::filesystem::path& file, Diagnostics& findings);

}  // namespace tebuild::verify
