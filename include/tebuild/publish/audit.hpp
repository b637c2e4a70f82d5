#pragma once

#include <map>
#include <string>

#include "tebuild/base/table.hpp"
#include "tebuild/matrix/release_matrix.hpp"
#include "tebuild/model/manifest.hpp"

namespace tebuild::publish {

/// The result of `publish --check`: is each promised wheel where an installer looks for it?
struct Audit {
  std::string version;
  Table table{{"target", "asset", "result"}};
  Diagnostics findings;
  std::map<std::string, model::Manifest> pypi_builds;  // by file name, from the release's manifest
};

}  // namespace tebuild::publish
