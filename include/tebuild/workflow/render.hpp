#pragma once

#include <string>

#include "tebuild/workflow/options.hpp"
#include "tebuild/workflow/shape.hpp"

namespace tebuild::workflow {

/// The workflow's whole text. No value of the user's ever stands inside a `run:` script.
std::string render(const Shape& shape, const Options& options, const std::string& name);

}  // namespace tebuild::workflow
