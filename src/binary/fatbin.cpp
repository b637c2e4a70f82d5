#include "tebuild/binary/fatbin.hpp"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "tebuild/base/text.hpp"

namespace tebuild::binary {
namespace {

using TargetSet = std::set<GpuTarget>;

constexpr std::uint64_t bytes_before_notes = 256 << 10;
constexpr unsigned most_cubins_for_toolkit = 8;

/// One empty kernel takes 94 bytes as PTX, 2,856 as a cubin for sm_75, and 5,016 as one for sm_100.
std::uint64_t largest_without_kernels(const GpuTarget& target) {
  if (target.kind != GpuTarget::Kind::sass) return 80;
  return target.sm < 100 ? 2560 : 4608;
}

/// From CUDA 12.8, ptxas may leave its version and arguments in a note near the start of a cubin.
std::string_view text_after(std::string_view cubin, std::string_view label) {
  const std::size_t at = cubin.find(label);
  return at == std::string_view::npos ? "" : cubin.substr(at + label.size(), 8);
}

unsigned toolkit_of_cubin(std::string_view cubin) {
  if (!cubin.starts_with(elf_magic) || cubin.size() < sizeof(Elf64_Ehdr)) return 0;
  // Before version 8 of the cubin ABI, the ELF header has 124 as its version for CUDA 12.4.
  ByteReader header(cubin, "a cubin");
  if (header.seek(EI_ABIVERSION).u8() < 8) return header.seek(offsetof(Elf64_Ehdr, e_version)).u8() / 10;
  const std::string_view release = text_after(cubin, "Cuda compilation tools, release ");
  unsigned major = 0;
  std::from_chars(release.begin(), release.end(), major);
  return major;
}

void count_image(const GpuImage& image, GpuImages& images) {
  images.count += 1;
  images.compressed += image.is_compressed() ? 1 : 0;
  images.bytes += image.payload.size;
  images.unpacked_bytes += image.unpacked_size;
}

class FatbinParser {
 public:
  explicit FatbinParser(ByteSource& bytes) : bytes_(bytes) {}

  GpuCode parse() && {
    for_each_image(bytes_, [&](const GpuImage& image) {
      if (image.container != object_.container) end_object();
      object_.container = image.container;
      count(image);
    });
    end_object();
    return std::move(code_);
  }

 private:
  struct Object {
    std::uint64_t container = 0;
    TargetSet targets;
    bool has_kernels = false;
  };

  void end_object() {
    if (object_.has_kernels) ++code_.objects[object_.targets];
    object_ = {};
  }

  void count(const GpuImage& image) {
    const GpuTarget& target = image.target;
    GpuImages& images = code_.targets[target];
    count_image(image, images);
    const bool is_large = image.unpacked_size > largest_without_kernels(target);
    if (target.kind != GpuTarget::Kind::lto) {
      object_.targets.insert(target);
      object_.has_kernels = object_.has_kernels || is_large;
    }

    const bool is_cubin = target.kind == GpuTarget::Kind::sass;
    const auto start_of_cubin = [&] { return read_image_start(bytes_, image, bytes_before_notes); };
    images.has_kernels = images.has_kernels || is_large ||
                         (is_cubin && !image.is_compressed() && contains(start_of_cubin(), ".text."));
    // PTX 8 came with CUDA 12, and PTX 9 with CUDA 13.
    if (image.ptx_version >= 50) code_.toolkit = std::max(code_.toolkit, image.ptx_version / 10 + 4);
    if (is_cubin && cubins_to_try_ > 0) {
      const unsigned toolkit = toolkit_of_cubin(start_of_cubin());
      cubins_to_try_ = toolkit == 0 ? cubins_to_try_ - 1 : 0;
      code_.toolkit = std::max(code_.toolkit, toolkit);
    }
  }

  ByteSource& bytes_;
  GpuCode code_;
  Object object_;
  unsigned cubins_to_try_ = most_cubins_for_toolkit;
};

bool is_ptx(const GpuTarget& target) { return target.kind == GpuTarget::Kind::ptx; }

/// Whether the driver finds code in an input of a link, on the first GPU that can compile `ptx`.
bool has_code_for(const TargetSet& input, const GpuTarget& ptx) {
  return std::ranges::any_of(input, [&](const GpuTarget& target) {
    if (target.kind == GpuTarget::Kind::lto || target.sm > ptx.sm) return false;
    return is_ptx(target) ? target.suffix == 0 || target == ptx
                          : target.sm / 10 == ptx.sm / 10 && std::ranges::any_of(input, is_ptx);
  });
}

/// Gives the results of the device links the PTX that their inputs allow, and returns those targets. Headers
/// do not tell which objects these results are, except that they have no PTX.
TargetSet link_inputs(const std::set<TargetSet>& inputs, std::uint64_t device_links, GpuCode& code) {
  TargetSet ptx;
  for (const TargetSet& input : inputs) {
    for (const GpuTarget& target : input) {
      if (std::ranges::all_of(inputs, [&](const TargetSet& other) { return other.contains(target); }))
        code.compiled_for_link.insert(target);
      if (is_ptx(target) &&
          std::ranges::all_of(inputs, [&](const TargetSet& other) { return has_code_for(other, target); }))
        ptx.insert(target);
    }
  }
  bool is_linked = false;
  for (auto [targets, count] : std::exchange(code.objects, {})) {
    const std::uint64_t results = std::ranges::any_of(targets, is_ptx) ? 0 : std::min(count, device_links);
    if (results < count) code.objects[targets] += count - results;
    if (results == 0) continue;
    TargetSet with_ptx = ptx;
    with_ptx.insert(targets.begin(), targets.end());
    code.objects[with_ptx] += results;
    device_links -= results;
    is_linked = true;
  }
  if (!is_linked) return {};
  for (const GpuTarget& target : ptx) code.targets[target].has_kernels = true;
  return ptx;
}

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

void GpuCode::add(const GpuCode& other) {
  for (const auto& [target, more] : other.targets) {
    GpuImages& images = targets[target];
    images.count += more.count;
    images.compressed += more.compressed;
    images.relocatable += more.relocatable;
    images.bytes += more.bytes;
    images.unpacked_bytes += more.unpacked_bytes;
    images.has_kernels = images.has_kernels || more.has_kernels;
  }
  for (const auto& [those, count] : other.objects) objects[those] += count;
  compiled_for_link.insert(other.compiled_for_link.begin(), other.compiled_for_link.end());
  toolkit = std::max(toolkit, other.toolkit);
}

GpuCode read_fatbins(ByteSource& containers) { return FatbinParser(containers).parse(); }

std::uint64_t count_device_links(std::string_view wrappers) {
  constexpr std::uint64_t record_size = 24;
  std::uint64_t count = 0;
  for (ByteReader records(wrappers, "the table of fatbins"); records.left() >= record_size;)
    count += ByteReader(records.take(record_size), "a record").skip(4).u32() == 2 ? 1 : 0;
  return count;
}

void add_link_inputs(ByteSource& containers, std::uint64_t device_links, GpuCode& code) {
  constexpr std::size_t most_kinds = 100;  // real inputs have a few sets of a few targets
  std::map<std::uint64_t, TargetSet> by_container;
  GpuCode inputs;
  for_each_image(containers, [&](const GpuImage& image) {
    by_container[image.container].insert(image.target);
    count_image(image, inputs.targets[image.target]);
  });
  std::set<TargetSet> kinds;
  for (const auto& [container, targets] : by_container) kinds.insert(targets);
  if (kinds.size() > most_kinds || inputs.targets.size() > most_kinds) return;
  const TargetSet ptx = link_inputs(kinds, device_links, code);
  std::erase_if(inputs.targets, [&](const auto& entry) { return !ptx.contains(entry.first); });
  for (auto& [target, images] : inputs.targets) images.relocatable = images.count;
  code.add(inputs);
}

GpuCode read_cubin(ByteSource& file, const Elf& elf) {
  const std::string start = file.read(0, std::min(file.size(), bytes_before_notes), "a cubin");
  // Version 8 of the cubin ABI moved the SM up a byte, and left the suffix to the note.
  constexpr std::uint32_t old_flag_a = 0x800;
  GpuTarget target{GpuTarget::Kind::sass, (elf.abi_version >= 8 ? elf.flags >> 8 : elf.flags) & 0xFF};
  const std::string_view suffix = text_after(start, fmt::format("-arch sm_{}", target.sm));
  if (suffix.starts_with('a') || (elf.abi_version < 8 && (elf.flags & old_flag_a) != 0)) target.suffix = 'a';
  if (suffix.starts_with('f')) target.suffix = 'f';
  return {{{target, {1, 0, 0, file.size(), file.size(), true}}}, {}, toolkit_of_cubin(start)};
}

GpuCode read_rehearsal_marks(std::string_view lines, bool is_object) {
  GpuCode code;
  TargetSet linked;
  std::set<TargetSet> inputs;
  for (const std::string& line : split(lines, '\n')) {
    const Strings words = split(line, ' ');
    if (words.size() < 3) continue;
    TargetSet targets = targets_among(words);
    if (words[0] == "relocatable" && !is_object) inputs.insert(targets);
    if (words[1] != "kernels=1") continue;
    const std::string_view toolkit = without_prefix(words[2], {"cuda="});
    std::from_chars(toolkit.begin(), toolkit.end(), code.toolkit);
    if (words[0] == "link") linked.merge(targets);
    if (words[0] == "object" || (words[0] == "relocatable" && is_object)) add_object(targets, code);
  }
  if (!contains(lines, "relocatable kernels=1") || is_object) return code;
  // An object for link-time optimisation names no target. Otherwise, one that the link can use is of its
  // family.
  std::erase_if(linked, [&](const GpuTarget& target) {
    const auto serves = [&](const GpuTarget& own) {
      return own.sm / 10 == target.sm / 10 && own.sm <= target.sm;
    };
    return std::ranges::none_of(
        inputs, [&](const TargetSet& input) { return input.empty() || std::ranges::any_of(input, serves); });
  });
  GpuCode result;
  add_object(linked, result);
  link_inputs(inputs, 1, result);
  code.add(result);
  return code;
}

}  // namespace tebuild::binary
