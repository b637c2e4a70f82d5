#pragma once

#include <filesystem>

#include "tebuild/base/diagnostic.hpp"

namespace tebuild::matrix {

/// Every finding about a release file and its profiles that is not waived, in the file's order.
/// A file that cannot be read or parsed is a finding too.
Diagnostics validate(const std::filesystem::path& file);

}  // namespace tebuild::matrix
