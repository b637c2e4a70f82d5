#pragma once

#include <string>
#include <string_view>

/// Which value of a recipe key brings a header or a library.
namespace tebuild::model {

/// The entry of `cuda_components` that has this header or library (cublasLt.h, nvidia-ml), or "".
std::string component_of(std::string_view header_or_library);
/// The entry of `libraries` that has this header or library (png.h, ZLIB), or "".
std::string library_of(const std::string& header_or_library);
/// The requirement that has this well-known Python module (yaml), or "".
std::string package_of(const std::string& module);

}  // namespace tebuild::model
