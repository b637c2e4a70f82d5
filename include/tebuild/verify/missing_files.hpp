#pragma once

#include <string>
#include <vector>

#include "tebuild/source/listing.hpp"
#include "tebuild/wheel/report.hpp"

namespace tebuild::verify {

/// What a wheel was built from, and with.
struct WheelOrigin {
  const source::Listing& source;
  std::string directory;        // of the project, from the source's top
  Strings compiled;             // the sources of its compiles, as the container names them
  bool has_all_gpu_code;        // no other wheel or row is meant to compile the source's GPU code
  std::vector<fs::path> needs;  // the wheels that are installed with it
};

/// Reports the files that lie in the source's copy of one of the wheel's packages, that its users are likely
/// to need, and that neither the wheel nor the build took.
void check_missing_files(const fs::path& wheel, const WheelOrigin& origin, wheel::Report& report);

}  // namespace tebuild::verify
