#pragma once

#include <string>

#include "tebuild/model/patches.hpp"
#include "tebuild/source/listing.hpp"

namespace tebuild::source {

/// Has git apply the patches to copies of the files that they touch, and lists those copies in place of the
/// originals. Throws for one that does not apply, and names its hunk. `source` is for that message.
void apply_patches(const model::Patches& patches, const std::string& source, Listing& listing);

}  // namespace tebuild::source
