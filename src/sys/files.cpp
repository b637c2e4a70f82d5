#include "tebuild/sys/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "tebuild/base/error.hpp"
#include "tebuild/base/sha256.hpp"

namespace tebuild::sys {
namespace {

struct CloseStream {
  void operator()(std::FILE* stream) const { std::fclose(stream); }
};
using Stream = std::unique_ptr<std::FILE, CloseStream>;

}  // namespace

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

void throw_file_error(std::string_view action, const fs::path& path) {
  const int cause = errno;
  const bool wrong_path = cause == ENOENT || cause == EISDIR || cause == ENOTDIR;
  throw Error(wrong_path ? ExitCode::failed : ExitCode::environment,
              fmt::format("cannot {} {}: {}", action, path.string(), std::strerror(cause)),
              wrong_path        ? "check the path"
              : cause == ENOSPC ? "free some disk space"
                                : "");
}

void read_in_pieces(const fs::path& path, const std::function<void(std::string_view)>& take) {
  const Stream stream(std::fopen(path.c_str(), "rbe"));
  if (!stream) throw_file_error("read", path);
  std::vector<char> buffer(1 << 16);
  while (const std::size_t size = std::fread(buffer.data(), 1, buffer.size(), stream.get())) {
    take({buffer.data(), size});
  }
  if (std::ferror(stream.get()) != 0) throw_file_error("read", path);
}

std::string read_file(const fs::path& path) {
  std::string text;
  read_in_pieces(path, [&](std::string_view piece) { text += piece; });
  return text;
}

std::string sha256_of_file(const fs::path& path) {
  Sha256 hash;
  read_in_pieces(path, [&](std::string_view piece) { hash.update(piece); });
  return to_hex(hash.finish());
}

void append_to_file(const fs::path& path, std::string_view text) {
  const Stream stream(std::fopen(path.c_str(), "abe"));
  if (!stream || std::fwrite(text.data(), 1, text.size(), stream.get()) != text.size() ||
      std::fflush(stream.get()) != 0) {
    throw_file_error("write", path);
  }
}

void write_file(const fs::path& path, std::string_view text) {
  if (path.has_parent_path()) fs::create_directories(path.parent_path());
  AtomicFile file(path);
  file.write(text);
  file.commit();
}

AtomicFile::AtomicFile(fs::path destination) : destination_(std::move(destination)) {
  static std::atomic<unsigned> serial = 0;
  do {
    temporary_ = destination_.parent_path() / fmt::format(".tebuild-{}-{}.part", getpid(), serial++);
    descriptor_ = open(temporary_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  } while (descriptor_ < 0 && errno == EEXIST);
  if (descriptor_ < 0) throw_file_error("write", destination_);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0) throw_file_error("write", destination_);
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

void AtomicFile::commit() {
  if (close(std::exchange(descriptor_, -1)) != 0 ||
      std::rename(temporary_.c_str(), destination_.c_str()) != 0) {
    throw_file_error("write", destination_);
  }
  temporary_.clear();
}

TemporaryFolder::TemporaryFolder(const fs::path& parent, std::string_view prefix) {
  std::string pattern = (parent / prefix).string() + "XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw_file_error("make a folder in", parent);
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void link_or_copy(const fs::path& from, const fs::path& to) {
  std::error_code other_disk;
  fs::create_hard_link(from, to, other_disk);
  if (!other_disk) return;
  AtomicFile copy(to);
  read_in_pieces(from, [&](std::string_view piece) { copy.write(piece); });
  copy.commit();
}

}  // namespace tebuild::sys
