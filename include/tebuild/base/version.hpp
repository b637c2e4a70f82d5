#pragma once

namespace tebuild {

const char* tebuild_version();

}  // namespace tebuild
