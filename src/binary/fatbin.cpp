#include "tebuild/binary/fatbin.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>
#include <utility>

#include "tebuild/base/text.hpp"

namespace tebuild::binary {
namespace {

constexpr std::uint64_t container_header_size = 16;
constexpr std::uint64_t entry_header_size = 64;  // what all entries have; many have more
constexpr std::uint64_t alignment = 8;
constexpr std::uint64_t flag_a = 0x100000, flag_f = 0x200000, flags_compressed = 0x2000 | 0x8000;
constexpr unsigned highest_sm = 999;
constexpr std::uint64_t bytes_before_notes = 256 << 10;
constexpr std::size_t most_notes = 100'000;

/// One empty kernel takes 94 bytes as PTX, 2,856 as a cubin for sm_75, and 5,016 as one for sm_100.
std::uint64_t largest_without_kernels(const GpuTarget& target) {
  if (target.kind != GpuTarget::Kind::sass) return 80;
  return target.sm < 100 ? 2560 : 4608;
}

struct Entry {
  std::optional<GpuTarget::Kind> kind;
  std::uint64_t header_size = 0;
  std::uint64_t payload_size = 0;
  unsigned code_major = 0;
  unsigned sm = 0;
  std::uint64_t flags = 0;
  std::uint64_t unpacked_size = 0;

  bool compressed() const { return (flags & flags_compressed) != 0; }
  char suffix() const { return (flags & flag_a) != 0 ? 'a' : (flags & flag_f) != 0 ? 'f' : '\0'; }
  bool fits_in(std::uint64_t room) const {
    return header_size >= entry_header_size && fits(header_size, payload_size, room) && sm <= highest_sm;
  }
};

Entry parse_entry(std::string_view bytes) {
  ByteReader header(bytes, "a fatbin entry");
  Entry entry;
  const std::uint16_t kind = header.u16();
  if (kind == 1) entry.kind = GpuTarget::Kind::ptx;
  if (kind == 2) entry.kind = GpuTarget::Kind::sass;
  if (kind == 8) entry.kind = GpuTarget::Kind::lto;
  entry.header_size = header.seek(0x04).u32();
  entry.payload_size = header.u64();
  entry.code_major = header.seek(0x1A).u16();
  entry.sm = header.u32();
  entry.flags = header.seek(0x28).u64();
  entry.unpacked_size = entry.compressed() ? header.seek(0x38).u64() : entry.payload_size;
  return entry;
}

/// The entries of the container with this header, measured from its start; nothing if it is none.
std::optional<Section> parse_container(std::string_view bytes) {
  ByteReader header(bytes, "a fatbin container");
  if (header.take(4) != fatbin_magic) return std::nullopt;
  const Section entries{header.skip(2).u16(), header.u64()};
  if (entries.offset < container_header_size) return std::nullopt;
  return entries;
}

/// From CUDA 12.8, ptxas may leave its version and arguments in a note near the start of a cubin.
std::string_view text_after(std::string_view cubin, std::string_view label) {
  const std::size_t at = cubin.find(label);
  return at == std::string_view::npos ? "" : cubin.substr(at + label.size(), 8);
}

unsigned toolkit_of_cubin(std::string_view cubin) {
  const std::string_view release = text_after(cubin, "Cuda compilation tools, release ");
  unsigned major = 0;
  std::from_chars(release.begin(), release.end(), major);
  return major;
}

class FatbinParser {
 public:
  explicit FatbinParser(ByteSource& bytes) : bytes_(bytes) {}

  GpuCode parse() && {
    for (std::uint64_t at = 0; at < bytes_.size();) {
      const std::string header =
          bytes_.read(at, std::min(container_header_size, bytes_.size() - at), "a fatbin container");
      if (header.find_first_not_of('\0') >= alignment) {  // the linker's padding
        at += alignment;
        continue;
      }
      const std::optional<Section> entries = parse_container(header);
      if (!entries) throw FormatError(fmt::format("the fatbin at offset {} has no valid header", at));
      at += entries->offset;
      bytes_.require(at, entries->size, "a fatbin container");
      for (const std::uint64_t end = at + entries->size; at < end;) at += read_entry(at, end - at);
      if (object_.has_kernels) ++code_.objects[object_.targets];
      object_ = {};
      at += (alignment - at % alignment) % alignment;
    }
    return std::move(code_);
  }

 private:
  struct Object {
    std::set<GpuTarget> targets;
    bool has_kernels = false;
  };

  std::uint64_t read_entry(std::uint64_t at, std::uint64_t room) {
    const Entry entry = parse_entry(bytes_.read(at, entry_header_size, "a fatbin entry"));
    if (!entry.fits_in(room)) throw FormatError(fmt::format("the fatbin entry at offset {} is damaged", at));
    if (entry.kind) count({*entry.kind, entry.sm, entry.suffix()}, entry, at + entry.header_size);
    return entry.header_size + entry.payload_size;
  }

  void count(const GpuTarget& target, const Entry& entry, std::uint64_t payload) {
    GpuImages& images = code_.targets[target];
    images.count += 1;
    images.compressed += entry.compressed() ? 1 : 0;
    images.bytes += entry.payload_size;
    images.unpacked_bytes += entry.unpacked_size;
    const bool is_large = entry.unpacked_size > largest_without_kernels(target);
    if (target.kind != GpuTarget::Kind::lto) {
      object_.targets.insert(target);
      object_.has_kernels = object_.has_kernels || is_large;
    }

    const bool readable = target.kind == GpuTarget::Kind::sass && !entry.compressed();
    const auto start_of_cubin = [&] {
      return bytes_.read(payload, std::min(entry.payload_size, bytes_before_notes), "a cubin");
    };
    images.has_kernels = images.has_kernels || is_large || (readable && contains(start_of_cubin(), ".text."));
    // PTX 8 came with CUDA 12, and PTX 9 with CUDA 13.
    if (target.kind == GpuTarget::Kind::ptx && entry.code_major >= 5) {
      code_.toolkit = std::max(code_.toolkit, entry.code_major + 4);
    }
    if (readable && !std::exchange(looked_for_toolkit_, true)) {
      code_.toolkit = std::max(code_.toolkit, toolkit_of_cubin(start_of_cubin()));
    }
  }

  ByteSource& bytes_;
  GpuCode code_;
  Object object_;
  bool looked_for_toolkit_ = false;
};

using TargetSet = std::set<GpuTarget>;

TargetSet targets_among(const Strings& words) {
  TargetSet targets;
  for (const std::string& word : words) {
    const std::string_view name = without_prefix(word, {"sm_", "compute_"});
    GpuTarget target{word.starts_with("sm_") ? GpuTarget::Kind::sass : GpuTarget::Kind::ptx};
    const char* end = std::from_chars(name.begin(), name.end(), target.sm).ptr;
    if (end != name.end()) target.suffix = *end;
    if (name != word) targets.insert(target);
  }
  return targets;
}

void add_object(const TargetSet& targets, GpuCode& code) {
  if (!targets.empty()) ++code.objects[targets];
  for (const GpuTarget& target : targets) code.targets[target].has_kernels = true;
}

}  // namespace

std::string to_string(const GpuTarget& target) {
  const char* prefix = target.kind == GpuTarget::Kind::sass  ? "sm"
                       : target.kind == GpuTarget::Kind::ptx ? "compute"
                                                             : "lto";
  return fmt::format("{}_{}{}", prefix, target.sm, std::string(target.suffix == 0 ? 0 : 1, target.suffix));
}

void GpuCode::add(const GpuCode& other) {
  for (const auto& [target, more] : other.targets) {
    GpuImages& images = targets[target];
    images.count += more.count;
    images.compressed += more.compressed;
    images.bytes += more.bytes;
    images.unpacked_bytes += more.unpacked_bytes;
    images.has_kernels = images.has_kernels || more.has_kernels;
  }
  for (const auto& [those, count] : other.objects) objects[those] += count;
  toolkit = std::max(toolkit, other.toolkit);
}

GpuCode read_fatbins(ByteSource& containers) { return FatbinParser(containers).parse(); }

GpuCode read_cubin(ByteSource& file, const Elf& elf) {
  const std::string start = file.read(0, std::min(file.size(), bytes_before_notes), "a cubin");
  // Version 8 of the cubin ABI moved the SM up a byte, and left the suffix to the note.
  constexpr std::uint32_t old_flag_a = 0x800;
  GpuTarget target{GpuTarget::Kind::sass, (elf.abi_version >= 8 ? elf.flags >> 8 : elf.flags) & 0xFF};
  const std::string_view suffix = text_after(start, fmt::format("-arch sm_{}", target.sm));
  if (suffix.starts_with('a') || (elf.abi_version < 8 && (elf.flags & old_flag_a) != 0)) target.suffix = 'a';
  if (suffix.starts_with('f')) target.suffix = 'f';
  return {{{target, {1, 0, file.size(), file.size(), true}}}, {}, toolkit_of_cubin(start)};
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
      step = entry.header_size + entry.payload_size;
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

GpuCode read_rehearsal_marks(std::string_view lines, bool is_object) {
  GpuCode code;
  TargetSet linked;
  std::set<unsigned> relocatable;
  bool has_relocatable = false;
  for (const std::string& line : split(lines, '\n')) {
    const Strings words = split(line, ' ');
    if (words.size() < 3 || words[1] != "kernels=1") continue;
    const std::string_view toolkit = without_prefix(words[2], {"cuda="});
    std::from_chars(toolkit.begin(), toolkit.end(), code.toolkit);
    TargetSet targets = targets_among(words);
    if (words[0] == "link") {
      linked.merge(targets);
    } else if (words[0] == "object" || is_object) {
      add_object(targets, code);
    } else {
      has_relocatable = true;
      for (const GpuTarget& target : targets) relocatable.insert(target.sm);
    }
  }
  // An object for link-time optimisation names no target. Otherwise, one that the link can use is of its
  // family.
  std::erase_if(linked, [&](const GpuTarget& target) {
    const auto serves = [&](unsigned sm) { return sm / 10 == target.sm / 10 && sm <= target.sm; };
    return !has_relocatable || (!relocatable.empty() && std::ranges::none_of(relocatable, serves));
  });
  add_object(linked, code);
  return code;
}

}  // namespace tebuild::binary
