#pragma once

#include "tebuild/builder/builder_image.hpp"
#include "tebuild/model/manifest.hpp"

namespace tebuild::builder {

struct TestSubject {
  std::vector<std::filesystem::path> wheels;  // the new one and those it needs
  std::filesystem::path stubs;                // of the driver's libraries, from the build
  model::Variables names;
};

/// The smoke test and the GPU test. Throws if one fails; one that did not run is "skipped".
std::vector<model::Check> test_wheels(const TestSubject& subject, const BuilderImage& image, Site& site,
                                      const BuildOptions& options, Journal& journal);

}  // namespace tebuild::builder
