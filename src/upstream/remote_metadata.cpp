#include <fmt/core.h>
#include <zip.h>

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <memory>

#include "tebuild/sys/http.hpp"
#include "tebuild/upstream/indexes.hpp"

namespace tebuild::upstream {
namespace {

constexpr std::uint64_t bytes_of_one_range = 1 << 20;
constexpr std::size_t largest_metadata = 16 << 20;

[[noreturn]] void refuse_metadata(const std::string& url, const std::string& why) {
  throw Error(ExitCode::environment,
              fmt::format("cannot read the metadata of {}: {}", shown_url(url), printable(why)),
              "check the network, then run the same command again");
}

/// A file on a server, as a source for libzip. A server that ignores ranges sends all of it at once.
class RemoteFile {
 public:
  explicit RemoteFile(std::string url) : url_(std::move(url)) { fetch(0); }

  std::exception_ptr failure;  // which must not pass through libzip

  static zip_int64_t serve(void* self, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    auto& file = *static_cast<RemoteFile*>(self);
    try {
      return file.answer(data, length, command);
    } catch (...) {
      file.failure = std::current_exception();
      return -1;
    }
  }

 private:
  void fetch(std::uint64_t from) {
    sys::HttpResponse response =
        sys::send({.url = url_,
                   .headers = {fmt::format("Range: bytes={}-{}", from, from + bytes_of_one_range - 1)},
                   .follow_redirects = true});
    if (!response.ok()) refuse_metadata(url_, response.problem());
    const std::string range = response.status == 206 ? response.header("content-range") : "";
    start_ = range.empty() ? 0 : from;
    size_ = range.empty() ? response.body.size() : std::strtoull(&range[range.rfind('/') + 1], nullptr, 10);
    bytes_ = std::move(response.body);
  }

  zip_int64_t read(char* buffer, std::uint64_t length) {
    if (position_ >= size_) return 0;
    const auto has_it = [&] { return position_ >= start_ && position_ - start_ < bytes_.size(); };
    if (!has_it()) fetch(position_);
    if (!has_it()) refuse_metadata(url_, "the server sent another range");
    const std::size_t count = bytes_.copy(buffer, length, position_ - start_);
    position_ += count;
    return static_cast<zip_int64_t>(count);
  }

  zip_int64_t answer(void* data, zip_uint64_t length, zip_source_cmd_t command) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_READ:
        return read(static_cast<char*>(data), length);
      case ZIP_SOURCE_TELL:
        return static_cast<zip_int64_t>(position_);
      case ZIP_SOURCE_SEEK: {
        const zip_int64_t place = zip_source_seek_compute_offset(position_, size_, data, length, &error_);
        if (place >= 0) position_ = static_cast<std::uint64_t>(place);
        return place < 0 ? -1 : 0;
      }
      case ZIP_SOURCE_STAT:
        static_cast<zip_stat_t*>(data)->size = size_;
        static_cast<zip_stat_t*>(data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&error_, data, length);
      default:
        return 0;
    }
  }

  std::string url_;
  std::string bytes_;
  std::uint64_t start_ = 0;  // of `bytes_` in the file
  std::uint64_t size_ = 0;
  std::uint64_t position_ = 0;
  zip_error_t error_{};
};

std::string metadata_in(RemoteFile& file) {
  zip_source_t* source = zip_source_function_create(RemoteFile::serve, &file, nullptr);
  const std::unique_ptr<zip_t, void (*)(zip_t*)> archive(zip_open_from_source(source, ZIP_RDONLY, nullptr),
                                                         zip_discard);
  if (!archive) zip_source_free(source);
  for (zip_int64_t i = archive ? zip_get_num_entries(archive.get(), 0) : 0; i-- > 0;) {
    zip_stat_t member{};
    if (zip_stat_index(archive.get(), i, 0, &member) != 0) continue;
    const std::string_view name = member.name;
    if (!name.ends_with(".dist-info/METADATA") || std::ranges::count(name, '/') != 1) continue;
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> opened(zip_fopen_index(archive.get(), i, 0),
                                                                   zip_fclose);
    std::string text(std::min<std::size_t>(member.size, largest_metadata), '\0');
    if (opened && zip_fread(opened.get(), text.data(), text.size()) == std::ssize(text)) return text;
  }
  return "";
}

}  // namespace

wheel::Metadata read_remote_metadata(const std::string& url) {
  // PyPI serves this file beside each wheel (PEP 658), and most of its mirrors do not.
  const sys::HttpResponse beside = sys::send({.url = url + ".metadata", .follow_redirects = true});
  if (beside.ok() && beside.body.starts_with("Metadata-Version:")) return wheel::parse_metadata(beside.body);
  RemoteFile file(url);
  std::string text = metadata_in(file);
  if (file.failure) std::rethrow_exception(file.failure);
  if (text.empty()) refuse_metadata(url, "it is not a wheel");
  return wheel::parse_metadata(std::move(text));
}

}  // namespace tebuild::upstream
