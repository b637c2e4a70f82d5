#pragma once

#include <span>
#include <string_view>

namespace tebuild {

/// A file of `data/` or `docker/`, compiled into the binary.
struct EmbeddedFile {
  std::string_view path;
  std::string_view text;
};

std::span<const EmbeddedFile> embedded_files();
/// The text of, say, "data/toolkit.json".
std::string_view embedded_file(std::string_view path);

}  // namespace tebuild
