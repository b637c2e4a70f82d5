#include "tebuild/base/version.hpp"

namespace tebuild {

const char* tebuild_version() { return TEBUILD_VERSION; }

}  // namespace tebuild
