#include "tebuild/binary/zip.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

// The layouts are those of PKWARE's APPNOTE.TXT, section 4.3.

namespace tebuild::binary {
namespace {

constexpr std::string_view local_signature = "PK\3\4";
constexpr std::string_view entry_signature = "PK\1\2";
constexpr std::string_view end_signature = "PK\5\6";
constexpr std::string_view end64_signature = "PK\6\6";
constexpr std::string_view locator_signature = "PK\6\7";
constexpr std::size_t local_size = 30, end_size = 22, end64_size = 56, locator_size = 20;
constexpr std::uint64_t see_zip64 = 0xFFFFFFFF;
constexpr std::uint16_t flags_encrypted = 1 | 0x40, flag_sizes_follow = 8, flag_patch = 0x20;
constexpr std::uint8_t newest_zip_version = 63;

struct Directory {
  std::uint64_t count = 0;
  std::uint64_t size = 0;
  std::uint64_t offset = 0;
  std::uint64_t end = 0;  // where the records that describe it start
};

/// The end record is the one whose comment reaches exactly to the end of the file.
std::uint64_t find_end_record(ByteSource& file) {
  const std::uint64_t start = file.size() - std::min<std::uint64_t>(file.size(), end_size + 0xFFFF);
  const std::string tail = file.read(start, file.size() - start, "the end of the file");
  for (std::size_t at = tail.rfind(end_signature); at != std::string::npos;
       at = at == 0 ? std::string::npos : tail.rfind(end_signature, at - 1)) {
    if (!fits(at, end_size, tail.size())) continue;
    if (at + end_size + ByteReader(tail, "the end record").seek(at + 20).u16() == tail.size())
      return start + at;
  }
  throw FormatError(file.starts_with(local_signature)
                        ? "it does not end with a zip directory, so it is truncated or has bytes appended"
                        : "it is not a zip archive");
}

Directory read_zip64_end(ByteSource& file, std::uint64_t offset) {
  const std::string bytes = file.read(offset, end64_size, "the ZIP64 end record");
  ByteReader record(bytes, "the ZIP64 end record");
  if (record.take(4) != end64_signature) throw FormatError("the ZIP64 end record is missing");
  record.seek(32);
  return {record.u64(), record.u64(), record.u64(), offset};
}

Directory find_directory(ByteSource& file) {
  const std::uint64_t end = find_end_record(file);
  if (end >= locator_size) {
    const std::string bytes = file.read(end - locator_size, locator_size, "the ZIP64 locator");
    ByteReader locator(bytes, "the ZIP64 locator");
    if (locator.take(4) == locator_signature) return read_zip64_end(file, locator.skip(4).u64());
  }
  const std::string bytes = file.read(end, end_size, "the end record");
  ByteReader record(bytes, "the end record");
  record.seek(10);
  return {record.u16(), record.u32(), record.u32(), end};
}

/// Replaces each saturated value by the next one of the ZIP64 extra field.
void widen(std::string_view extra_fields, std::initializer_list<std::uint64_t*> values) {
  ByteReader fields(extra_fields, "an extra field");
  while (fields.left() >= 4) {
    const std::uint16_t id = fields.u16();
    const std::size_t size = fields.u16();
    ByteReader field(fields.take(std::min(size, fields.left())), "a ZIP64 field");
    if (id != 1) continue;
    for (std::uint64_t* value : values) {
      if (*value == see_zip64) *value = field.u64();
    }
    return;
  }
}

ZipMember read_member(ByteReader& directory) {
  if (directory.take(4) != entry_signature) throw FormatError("the zip directory is damaged");
  ZipMember member;
  member.system = directory.skip(1).u8();
  const std::uint8_t needed_version = directory.u8();
  const std::uint16_t flags = directory.skip(1).u16();
  member.method = directory.u16();
  member.dos_time = directory.u16();
  member.dos_date = directory.u16();
  member.crc = directory.u32();
  member.packed_size = directory.u32();
  member.size = directory.u32();
  const std::uint16_t name_size = directory.u16();
  const std::uint16_t extra_size = directory.u16();
  const std::uint16_t comment_size = directory.u16();
  member.attributes = directory.skip(4).u32();
  member.header_offset = directory.u32();
  member.name = directory.take(name_size);
  const std::string_view extra_fields = directory.take(extra_size);
  // Python's zipfile refuses a field that is cut short here, though not in the member's own header.
  for (ByteReader fields(extra_fields, "an extra field"); fields.left() >= 4;)
    fields.skip(fields.skip(2).u16());
  widen(extra_fields, {&member.size, &member.packed_size, &member.header_offset});
  directory.skip(comment_size);
  if ((flags & flags_encrypted) != 0) throw FormatError(member.name + " is encrypted");
  if (needed_version > newest_zip_version || (flags & flag_patch) != 0)
    throw FormatError(member.name + " uses a feature of zip that installers do not have");
  if (member.method == ZipMember::stored && member.size != member.packed_size) {
    throw FormatError(member.name + " is stored as it is, yet has two sizes");
  }
  return member;
}

/// Members that share bytes are how a small archive unpacks to a huge one.
void set_limits(std::vector<ZipMember>& members, std::uint64_t directory_offset) {
  std::vector<ZipMember*> last_first;
  last_first.reserve(members.size());
  for (ZipMember& member : members) last_first.push_back(&member);
  std::ranges::sort(last_first, std::greater{}, &ZipMember::header_offset);
  std::uint64_t limit = directory_offset;
  for (ZipMember* member : last_first) {
    if (!fits(member->header_offset, local_size, limit) ||
        !fits(member->header_offset + local_size, member->packed_size, limit)) {
      throw FormatError(member->name + " overlaps what follows it in the archive");
    }
    member->limit = std::exchange(limit, member->header_offset);
  }
}

[[noreturn]] void cannot_read(const fs::path& path, int cause) {
  const bool wrong_path = cause == ENOENT || cause == ENOTDIR;
  throw Error(wrong_path ? ExitCode::failed : ExitCode::environment,
              fmt::format("cannot read {}: {}", path.string(), std::strerror(cause)),
              wrong_path ? "check the path" : "");
}

}  // namespace

// O_NONBLOCK keeps a named pipe from hanging us; it then has no bytes, as a folder has none.
ZipArchive::File::File(const fs::path& path)
    : path_(path), descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) cannot_read(path, errno);
  struct stat status {};
  if (fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode)) {
    size_ = static_cast<std::uint64_t>(status.st_size);
  }
}

ZipArchive::File::~File() { close(descriptor_); }

void ZipArchive::File::read_into(char* buffer, std::uint64_t offset, std::size_t count) const {
  for (std::size_t done = 0; done < count;) {
    const ssize_t got = pread(descriptor_, buffer + done, count - done, static_cast<off_t>(offset + done));
    if (got < 0) cannot_read(path_, errno);
    if (got == 0) throw FormatError("the file shrank while it was being read");
    done += static_cast<std::size_t>(got);
  }
}

std::string ZipArchive::File::fetch(std::uint64_t offset, std::size_t count) {
  std::string bytes(count, '\0');
  read_into(bytes.data(), offset, count);
  return bytes;
}

ZipArchive::ZipArchive(const fs::path& path) : file_(path) {
  const Directory directory = find_directory(file_);
  if (directory.count > most_members) {
    throw LimitError(fmt::format("it has {} members, and the limit is {}", directory.count, most_members));
  }
  if (directory.offset > directory.end || directory.size != directory.end - directory.offset) {
    throw FormatError("the zip directory is not where the end record says");
  }
  const std::string bytes = file_.read(directory.offset, directory.size, "the zip directory");
  ByteReader entries(bytes, "the zip directory");
  std::uint64_t unpacked = 0;
  while (members_.size() < directory.count) {
    const ZipMember& member = members_.emplace_back(read_member(entries));
    if (!fits(unpacked, member.size, most_unpacked_bytes)) {
      throw LimitError(fmt::format("with {} it unpacks to more than the limit of {} GiB", member.name,
                                   most_unpacked_bytes >> 30));
    }
    unpacked += member.size;
  }
  if (entries.left() > 0) throw FormatError("the zip directory has more members than the end record says");
  set_limits(members_, directory.offset);
}

std::uint64_t ZipArchive::data_offset(const ZipMember& member) const {
  const std::string fixed = file_.read(member.header_offset, local_size, "its zip header");
  ByteReader header(fixed, "its zip header");
  if (header.take(4) != local_signature) throw FormatError("its zip header is missing");
  const bool sizes_follow = (header.skip(2).u16() & flag_sizes_follow) != 0;
  const std::uint16_t method = header.u16();
  const std::uint32_t crc = header.skip(4).u32();
  std::uint64_t packed_size = header.u32();
  std::uint64_t size = header.u32();
  const std::size_t name_size = header.u16();
  const std::string rest =
      file_.read(member.header_offset + local_size, name_size + header.u16(), "its name");
  widen(std::string_view(rest).substr(name_size), {&size, &packed_size});

  const std::uint64_t offset = member.header_offset + local_size + rest.size();
  if (rest.compare(0, name_size, member.name) != 0 || method != member.method ||
      (!sizes_follow && (crc != member.crc || size != member.size || packed_size != member.packed_size)) ||
      !fits(offset, member.packed_size, member.limit)) {
    throw FormatError("its zip header disagrees with the zip directory");
  }
  return offset;
}

void ZipArchive::read_into(char* buffer, std::uint64_t offset, std::size_t count) const {
  file_.read_into(buffer, offset, count);
}

}  // namespace tebuild::binary
