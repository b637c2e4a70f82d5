#include "tebuild/source/file_digest.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <vector>

#include "tebuild/base/sha256.hpp"
#include "tebuild/source/file_times.hpp"
#include "tebuild/sys/signals.hpp"

namespace tebuild::source {
namespace {

std::string heading_of(const SourceFile& file) {
  return fmt::format("{1}{0}{2}{0}{3}{0}", '\0', file.path, static_cast<int>(file.type), file.link_target);
}

bool is_lfs_pointer(std::string_view start) {
  return start.starts_with("version https://git-lfs.github.com/spec/") && start.size() < 1024 &&
         contains(start, "\noid ");
}

[[noreturn]] void refuse_lfs_pointers(const Listing& listing, Strings paths) {
  constexpr std::size_t most_named = 5;
  const std::size_t count = paths.size();
  paths.resize(std::min(count, most_named));
  throw Error(fmt::format("{} contains Git LFS pointers instead of these files: {}{}",
                          printable((listing.top / listing.prefix).string()), printable(join(paths, ", ")),
                          count > most_named ? fmt::format(" and {} more", count - most_named) : ""),
              "run `git lfs pull` (for actions/checkout, set `lfs: true`), or add them to `project.exclude`");
}

class OpenFile {
 public:
  explicit OpenFile(std::string place)
      : place_(std::move(place)), descriptor_(open(place_.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor_ < 0 && errno == ENOENT) throw EditedMeanwhile(place_);
    if (descriptor_ < 0) sys::throw_file_error("read", place_);
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() { close(descriptor_); }

  /// At least one byte unless `left` is 0, and at most `left`.
  std::string_view read_piece(std::vector<char>& buffer, std::int64_t left) const {
    if (left == 0) return {};
    const ssize_t size =
        read(descriptor_, buffer.data(), std::min(buffer.size(), static_cast<std::size_t>(left)));
    if (size < 0) sys::throw_file_error("read", place_);
    if (size == 0) throw EditedMeanwhile(place_);
    return {buffer.data(), static_cast<std::size_t>(size)};
  }

  FileStamp stamp() const {
    struct stat status {};
    if (fstat(descriptor_, &status) != 0) sys::throw_file_error("read", place_);
    return FileStamp(status);
  }

 private:
  std::string place_;
  int descriptor_;
};

class SourceReader {
 public:
  SourceReader(const Listing& listing, sys::TarWriter* tar, const std::string& folder)
      : listing_(listing), tar_(tar), folder_(folder + "/"), times_(listing) {}

  std::string read_all() {
    for (const SourceFile& file : listing_.files) {
      sys::throw_if_interrupted();
      hash_.update(heading_of(file));
      if (file.type == SourceFile::Type::link) {
        if (tar_ != nullptr) tar_->add_link(folder_ + file.path, file.link_target);
      } else if (file.type == SourceFile::Type::empty_folder) {
        if (tar_ != nullptr) tar_->add_folder(folder_ + file.path);
      } else {
        read_one(file);
      }
    }
    if (!lfs_pointers_.empty()) refuse_lfs_pointers(listing_, lfs_pointers_);
    return to_hex(hash_.finish());
  }

 private:
  void read_one(const SourceFile& file) {
    const OpenFile input(listing_.place_of(file));
    std::int64_t left = file.stamp.size;
    std::string_view piece = input.read_piece(buffer_, left);
    if (is_lfs_pointer(piece)) lfs_pointers_.emplace_back(without_prefix(file.path, {listing_.prefix}));
    hash_.update(std::to_string(left) + "\n");
    if (tar_ != nullptr)
      tar_->begin_file(folder_ + file.path, left, file.type == SourceFile::Type::executable,
                       times_.of(file, piece));
    for (; !piece.empty(); piece = input.read_piece(buffer_, left)) {
      hash_.update(piece);
      if (tar_ != nullptr) tar_->write(piece);
      left -= static_cast<std::int64_t>(piece.size());
    }
    if (was_edited(file, input.stamp())) throw EditedMeanwhile(listing_.place_of(file));
  }

  bool was_edited(const SourceFile& file, const FileStamp& current) const {
    // An untracked file that only grew is usually this run's log. It is taken as it was listed.
    if (file.tracking == SourceFile::Tracking::untracked && current.inode == file.stamp.inode &&
        current.size > file.stamp.size)
      return false;
    const bool is_newer_than_status =
        current.changed > listing_.started && current.changed <= FileStamp::now();
    return current != file.stamp ||
           (file.tracking == SourceFile::Tracking::clean && !file.is_sparse && is_newer_than_status);
  }

  const Listing& listing_;
  sys::TarWriter* tar_;
  std::string folder_;
  FileTimes times_;
  Sha256 hash_;
  Strings lfs_pointers_;
  std::vector<char> buffer_ = std::vector<char>(1 << 18);
};

/// A second write within the same tick of the file system's clock would leave the stamp as it is.
bool is_settled(const FileStamp& stamp, std::int64_t now) {
  constexpr std::int64_t second = 1'000'000'000;
  const bool counts_whole_seconds = stamp.changed % second == 0;
  return stamp.changed < now - (counts_whole_seconds ? 2 * second : second / 50);
}

}  // namespace

std::string read_files(const Listing& listing, sys::TarWriter* tar, const std::string& folder) {
  return SourceReader(listing, tar, folder).read_all();
}

DigestCache::DigestCache(const Listing& listing, const fs::path& cache)
    : file_(cache / "source-digests" / sha256_hex((listing.top / listing.prefix).string()).substr(0, 16)) {
  Sha256 hash;
  for (const SourceFile& file : listing.files) {
    hash.update(heading_of(file));
    hash.update({reinterpret_cast<const char*>(&file.stamp), sizeof file.stamp});
    is_settled_ = is_settled_ && is_settled(file.stamp, listing.started);
  }
  stamps_ = to_hex(hash.finish());
}

std::string DigestCache::find() const {
  const Strings words = split(fs::exists(file_) ? sys::read_file(file_) : "", ' ');
  return words.size() == 2 && words[0] == stamps_ ? words[1] : "";
}

void DigestCache::store(const std::string& digest) const {
  if (is_settled_) sys::write_file(file_, stamps_ + " " + digest);
}

}  // namespace tebuild::source
