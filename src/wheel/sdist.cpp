#include "tebuild/wheel/sdist.hpp"

#include "tebuild/sys/archive_reader.hpp"
#include "tebuild/sys/libarchive.hpp"

namespace tebuild::wheel {

SdistContents read_sdist(const fs::path& file) {
  constexpr std::size_t most_bytes_of_metadata = 16 << 20;
  SdistContents contents;
  sys::ArchiveReader reader(file);
  while (archive_entry* entry = reader.next()) {
    const char* stored = sys::libarchive().entry_pathname(entry);
    const std::string_view path = without_prefix(stored == nullptr ? "" : stored, {"./"});
    if (path.empty()) continue;
    const std::size_t slash = path.find('/');
    contents.top_folders.emplace(path.substr(0, slash));
    if (slash == std::string_view::npos ||
        *contents.files.emplace(path.substr(slash + 1)).first != "PKG-INFO")
      continue;
    // An sdist that is made from an sdist may have two PKG-INFO members, and unpacking keeps the last.
    contents.metadata.clear();
    for (std::string_view piece;
         contents.metadata.size() < most_bytes_of_metadata && !(piece = reader.read()).empty();)
      contents.metadata += piece;
  }
  return contents;
}

}  // namespace tebuild::wheel
