#pragma once

#include <filesystem>
#include <string>

#include "tebuild/base/diagnostic.hpp"

namespace tebuild::adopt {

struct ImportedMatrix {
  std::string yaml;  // `matrix:`, and what keeps the workflow's own key names in the rows
  Diagnostics left_behind;
};

/// The matrix of `job`; without one, that of the job with the most keys that tebuild knows.
ImportedMatrix import_matrix(const std::filesystem::path& workflow, const std::string& job);

}  // namespace tebuild::adopt
