#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tebuild/binary/zip.hpp"

namespace tebuild::binary {

/// A member of the new archive. It has the mode of `original`, and its packed bytes unless `text` is set.
struct ZipCopy {
  const ZipMember* original = nullptr;
  std::string name;
  std::optional<std::string> text;
  std::uint16_t dos_time = 0;
  std::uint16_t dos_date = 0;
};

/// Receives the archive. It may be sent back to an earlier offset, and it may throw.
using ZipSink = std::function<void(std::uint64_t offset, std::string_view bytes)>;

void write_zip(const ZipArchive& from, const std::vector<ZipCopy>& members, const ZipSink& sink);

}  // namespace tebuild::binary
