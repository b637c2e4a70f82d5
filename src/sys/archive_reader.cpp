#include "tebuild/sys/archive_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <clocale>
#include <utility>

#include "tebuild/base/error.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/libarchive.hpp"
#include "tebuild/sys/signals.hpp"

namespace tebuild::sys {
namespace {

/// libarchive converts names to the thread's locale, and the default one has only ASCII.
class Utf8Locale {
 public:
  Utf8Locale() = default;
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() {
    uselocale(previous_);
    if (utf8_ != nullptr) freelocale(utf8_);
  }

 private:
  locale_t utf8_ = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  locale_t previous_ = uselocale(utf8_);
};

}  // namespace

ArchiveReader::ArchiveReader(fs::path file)
    : file_(std::move(file)), archive_(libarchive().read_new(), libarchive().read_free), buffer_(1 << 16) {
  const Libarchive& library = libarchive();
  for (const auto support :
       {library.read_support_format_tar, library.read_support_format_zip, library.read_support_filter_gzip,
        library.read_support_filter_bzip2, library.read_support_filter_xz}) {
    support(archive_.get());
  }
  if (library.read_open_filename(archive_.get(), file_.c_str(), buffer_.size()) != ARCHIVE_OK) fail();
}

void ArchiveReader::refuse(std::string_view reason) const {
  throw Error(fmt::format("cannot unpack {}: {}", printable(file_.string()), printable(reason)));
}

void ArchiveReader::fail() const {
  errno = libarchive().error_number(archive_.get());
  if (errno == ENOSPC) throw_file_error("unpack", file_);
  const char* reason = libarchive().error_string(archive_.get());
  refuse(reason == nullptr ? "it is damaged" : reason);
}

archive_entry* ArchiveReader::next() {
  throw_if_interrupted();
  archive_entry* entry = nullptr;
  const int status = libarchive().read_next_header(archive_.get(), &entry);
  if (status == ARCHIVE_EOF) return nullptr;
  if (status != ARCHIVE_OK && status != ARCHIVE_WARN) fail();
  return entry;
}

std::string_view ArchiveReader::read() {
  const la_ssize_t size = libarchive().read_data(archive_.get(), buffer_.data(), buffer_.size());
  if (size < 0) fail();
  return {buffer_.data(), static_cast<std::size_t>(size)};
}

std::string ArchiveReader::path_of_member(const fs::path& folder, const char* member) const {
  if (member == nullptr) refuse("a member's name is not valid UTF-8");
  const fs::path name(member);
  if (name.is_absolute() || std::ranges::find(name, "..") != name.end())
    refuse(fmt::format("{} is outside of the archive's folder", member));
  return (folder / name).string();
}

void ArchiveReader::unpack_into(const fs::path& folder) {
  const Libarchive& library = libarchive();
  const Utf8Locale locale;
  // SECURE_SYMLINKS refuses a link anywhere in a path, the folder's own included.
  const fs::path real = fs::canonical(folder);
  while (archive_entry* entry = next()) {
    const std::string place = path_of_member(real, library.entry_pathname(entry));
    const auto type = library.entry_filetype(entry);
    if (const char* original = library.entry_hardlink(entry)) {
      library.entry_copy_hardlink(entry, path_of_member(real, original).c_str());
    } else if (type != AE_IFREG && type != AE_IFDIR && type != AE_IFLNK) {
      refuse(fmt::format("{} is not a file, a folder or a link", library.entry_pathname(entry)));
    }
    library.entry_copy_pathname(entry, place.c_str());
    library.entry_set_perm(entry, type == AE_IFDIR || (library.entry_perm(entry) & 0111) != 0 ? 0755 : 0644);
    if (library.read_extract(archive_.get(), entry, ARCHIVE_EXTRACT_TIME | ARCHIVE_EXTRACT_SECURE_SYMLINKS) !=
        ARCHIVE_OK)
      fail();
  }
}

}  // namespace tebuild::sys
