#include "tebuild/binary/gpu_image.hpp"

#include <fmt/core.h>
#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <optional>
#include <utility>

namespace tebuild::binary {
namespace {

constexpr std::uint64_t container_header_size = 16;
constexpr std::uint64_t entry_header_size = 64;  // what all entries have; many have more
constexpr std::uint64_t alignment = 8;
constexpr std::uint64_t flag_a = 0x100000, flag_f = 0x200000, flag_lz4 = 0x2000, flag_zstd = 0x8000;
constexpr unsigned highest_sm = 999;
constexpr std::size_t most_notes = 100'000;

struct Entry {
  bool is_known = false;
  GpuImage image;  // its payload is measured from the entry's start

  std::uint64_t size() const { return image.payload.offset + image.payload.size; }
  bool fits_in(std::uint64_t room) const {
    return image.payload.offset >= entry_header_size &&
           fits(image.payload.offset, image.payload.size, room) && image.target.sm <= highest_sm;
  }
};

Entry parse_entry(std::string_view bytes) {
  using enum GpuImage::Compression;
  ByteReader header(bytes, "a fatbin entry");
  const std::uint16_t kind = header.u16();
  GpuImage image;
  image.target.kind = kind == 1   ? GpuTarget::Kind::ptx
                      : kind == 2 ? GpuTarget::Kind::sass
                                  : GpuTarget::Kind::lto;
  image.payload = {header.seek(0x04).u32(), header.u64()};
  const std::uint64_t packed_size = header.u32();
  const unsigned minor = header.seek(0x18).u16();
  const unsigned major = header.u16();
  if (kind == 1) image.ptx_version = major * 10 + std::min(minor, 9U);
  image.target.sm = header.u32();
  const std::uint64_t flags = header.seek(0x28).u64();
  image.target.suffix = (flags & flag_a) != 0 ? 'a' : (flags & flag_f) != 0 ? 'f' : '\0';
  image.compression = (flags & flag_zstd) != 0 ? zstd : (flags & flag_lz4) != 0 ? lz4 : none;
  image.packed_size = image.is_compressed() ? std::min(packed_size, image.payload.size) : image.payload.size;
  image.unpacked_size = image.is_compressed() ? header.seek(0x38).u64() : image.payload.size;
  return {kind == 1 || kind == 2 || kind == 8, image};
}

/// The entries of the container with this header, measured from its start; nothing if it is none.
std::optional<Section> parse_container(std::string_view bytes) {
  ByteReader header(bytes, "a fatbin container");
  if (header.take(4) != fatbin_magic) return std::nullopt;
  const Section entries{header.skip(2).u16(), header.u64()};
  if (entries.offset < container_header_size) return std::nullopt;
  return entries;
}

bool unpack_zstd(std::string_view packed, std::span<char> into) {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  ZSTD_inBuffer input{packed.data(), packed.size(), 0};
  ZSTD_outBuffer output{into.data(), into.size(), 0};
  return ZSTD_isError(ZSTD_decompressStream(context.get(), &output, &input)) == 0 &&
         output.pos == into.size();
}

bool unpack_lz4(std::string_view packed, std::span<char> into) {
  const int size = static_cast<int>(into.size());
  return LZ4_decompress_safe_partial(packed.data(), into.data(), static_cast<int>(packed.size()), size,
                                     size) == size;
}

}  // namespace

std::string to_string(const GpuTarget& target) {
  const char* prefix = target.kind == GpuTarget::Kind::sass  ? "sm"
                       : target.kind == GpuTarget::Kind::ptx ? "compute"
                                                             : "lto";
  return fmt::format("{}_{}{}", prefix, target.sm, std::string(target.suffix == 0 ? 0 : 1, target.suffix));
}

void for_each_image(ByteSource& containers, const std::function<void(const GpuImage&)>& visit) {
  for (std::uint64_t at = 0; at < containers.size(); at += (alignment - at % alignment) % alignment) {
    const std::string header =
        containers.read(at, std::min(container_header_size, containers.size() - at), "a fatbin container");
    if (header.find_first_not_of('\0') >= alignment) {  // the linker's padding
      at += alignment;
      continue;
    }
    const std::optional<Section> entries = parse_container(header);
    if (!entries) throw FormatError(fmt::format("the fatbin at offset {} has no valid header", at));
    const std::uint64_t container = std::exchange(at, at + entries->offset);
    containers.require(at, entries->size, "a fatbin container");
    for (const std::uint64_t end = at + entries->size; at < end;) {
      Entry entry = parse_entry(containers.read(at, entry_header_size, "a fatbin entry"));
      if (!entry.fits_in(end - at))
        throw FormatError(fmt::format("the fatbin entry at offset {} is damaged", at));
      entry.image.container = container;
      entry.image.payload.offset += std::exchange(at, at + entry.size());
      if (entry.is_known) visit(entry.image);
    }
  }
}

void unpack_image(const GpuImage& image, std::string_view packed, std::span<char> into) {
  if (!(image.compression == GpuImage::Compression::zstd ? unpack_zstd : unpack_lz4)(packed, into))
    throw FormatError(fmt::format("the image at offset {} cannot be unpacked", image.payload.offset));
}

std::string read_image_start(ByteSource& containers, const GpuImage& image, std::uint64_t most) {
  const std::uint64_t size = std::min({image.unpacked_size, most, ByteSource::largest_piece});
  if (!image.is_compressed()) return containers.read(image.payload.offset, size, "an image");
  // Packing adds little to a size, and zstd needs the whole of the block in which the wanted bytes end.
  const std::string packed =
      containers.read(image.payload.offset,
                      std::min(image.packed_size, size + size / 64 + 2 * ZSTD_BLOCKSIZE_MAX), "an image");
  std::string bytes(size, '\0');
  unpack_image(image, packed, bytes);
  return bytes;
}

void NotedSource::note(std::string_view bytes) {
  const std::uint64_t start = std::exchange(seen_, seen_ + bytes.size());
  while (headers_.size() < most_notes && next_ + partial_.size() < seen_) {
    const bool in_container = next_ < container_end_;
    if (!in_container && partial_.empty() && !find_container(bytes, start)) return;
    const std::size_t wanted = in_container ? entry_header_size : container_header_size;
    partial_ += bytes.substr(next_ + partial_.size() - start, wanted - partial_.size());
    if (partial_.size() == wanted) follow_header();
  }
}

bool NotedSource::find_container(std::string_view bytes, std::uint64_t start) {
  std::size_t at = next_ + (alignment - next_ % alignment) % alignment - start;
  while (at + fatbin_magic.size() <= bytes.size() &&
         std::memcmp(bytes.data() + at, fatbin_magic.data(), fatbin_magic.size()) != 0) {
    at += alignment;
  }
  const bool found = at + fatbin_magic.size() <= bytes.size();
  next_ = found ? start + at : seen_;
  return found;
}

void NotedSource::follow_header() {
  const std::string& header = headers_[next_] = std::exchange(partial_, {});
  std::uint64_t step = header.size();
  if (next_ < container_end_) {
    const Entry entry = parse_entry(header);
    if (entry.fits_in(container_end_ - next_)) {
      step = entry.size();
    } else {
      container_end_ = 0;
    }
  } else if (const auto entries = parse_container(header);
             entries && fits(next_ + entries->offset, entries->size, size())) {
    step = entries->offset;
    container_end_ = next_ + entries->offset + entries->size;
  }
  next_ += step;
}

std::string NotedSource::fetch(std::uint64_t offset, std::size_t count) {
  const auto noted = headers_.find(offset);
  if (noted != headers_.end() && noted->second.size() >= count) return noted->second.substr(0, count);
  return file_.read(offset, count, "a piece of the file");
}

}  // namespace tebuild::binary
