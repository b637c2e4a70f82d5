#pragma once

#include "tebuild/wheel/tag.hpp"

namespace tebuild::verify {

/// Writes the retagged wheel into `folder` and returns its path. Throws FindingsError if the wheel's contents
/// contradict what its new name would promise.
std::filesystem::path checked_tag(const std::filesystem::path& input, const wheel::TagChange& change,
                                  const std::filesystem::path& folder);

}  // namespace tebuild::verify
