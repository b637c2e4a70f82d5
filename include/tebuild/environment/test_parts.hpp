#pragma once

#include <vector>

#include "tebuild/environment/choose_packages.hpp"

namespace tebuild::environment {

struct TestNeeds {
  Strings requirements;     // of the wheels under test, and `test.requires`
  Strings overrides;        // `test.requires` alone, which may replace a library that the framework pins
  Strings provided;         // the names of those wheels
  Strings cuda_components;  // of the wheels that the row needs
};

/// The parts that make up a test's site-packages, of which the first wins. `packages` is the builder image.
std::vector<Part> test_parts(const ImageInputs& inputs, const Packages& packages, const TestNeeds& needs);

}  // namespace tebuild::environment
