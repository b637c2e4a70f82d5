#pragma once

#include <string>

namespace tebuild::container {

/// Asks the image's registry, without a login, whether it has this tag. Throws if the answer is unclear.
bool registry_has(const std::string& image);

}  // namespace tebuild::container
