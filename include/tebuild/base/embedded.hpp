#pragma once

#include <span>
#include <string_view>

#include "tebuild/base/text.hpp"

namespace tebuild {

/// A file of `data/` or `docker/`, compiled into the binary.
struct EmbeddedFile {
  std::string_view path;
  std::string_view text;
};

std::span<const EmbeddedFile> embedded_files();
/// The text of, say, "data/toolkit.json".
std::string_view embedded_file(std::string_view path);
/// The list of texts under `key` in such a file of JSON. Each call parses the file.
Strings embedded_list(std::string_view path, const char* key);

}  // namespace tebuild
