#include "tebuild/binary/load_faults.hpp"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "tebuild/binary/byte_reader.hpp"

namespace tebuild::binary {
namespace {

constexpr std::uint32_t pt_gnu_property = 0x6474e553;  // which glibc 2.28's <elf.h> lacks

constexpr std::uint64_t smallest_page = 4096, largest_page = 64 << 10;
constexpr std::uint64_t most_memory = std::uint64_t{64} << 30, most_zeros = std::uint64_t{4} << 30;
constexpr std::uint64_t largest_alignment = 1 << 30;
constexpr std::uint8_t newest_gnu_abi = 3;

std::uint64_t page_of(std::uint64_t address) { return address - address % smallest_page; }
std::uint64_t end_of(const Segment& segment) { return segment.address + segment.memory_size; }
/// A segment maps the byte at offset N to the address N plus this.
std::uint64_t shift_of(const Segment& segment) { return segment.address - segment.offset; }

std::string about_load(const Segment& segment, std::string_view fault) {
  return fmt::format("its LOAD segment at {:#x} {}", segment.address, fault);
}

/// Whether the file's bytes at `offset` appear at `address`.
bool maps(const ElfLayout& layout, std::uint64_t offset, std::uint64_t address, std::uint64_t size) {
  const Segment* load = layout.loaded_at(address, size);
  return load != nullptr && shift_of(*load) == address - offset &&
         fits(address - load->address, size, load->file_size);
}

bool allows(const ElfLayout& layout, std::uint64_t address, std::uint64_t size, std::uint32_t permissions) {
  const Segment* load = layout.loaded_at(address, size);
  return load != nullptr && (load->permissions & permissions) == permissions;
}

std::string order_fault(const ElfLayout& layout) {
  const Segment* previous = nullptr;
  for (const Segment& load : layout.segments) {
    if (load.type != PT_LOAD) continue;
    if (load.file_size > load.memory_size) return about_load(load, "is larger in the file than in memory");
    if (load.memory_size - load.file_size > most_zeros || load.alignment > largest_alignment)
      return about_load(load, "needs more memory than a process can expect");
    if (previous != nullptr) {
      // A page that two segments share gets the bytes and the permissions of the second.
      const bool takes_its_page =
          page_of(load.address) < end_of(*previous) &&
          (shift_of(load) != shift_of(*previous) || (previous->permissions & ~load.permissions) != 0);
      if (load.address < end_of(*previous) || takes_its_page)
        return about_load(load, "does not come after the one before it");
    }
    previous = &load;
  }
  return "";
}

std::string section_fault(const AllocatedSection& section, const ElfLayout& layout) {
  const auto has = [&](std::uint64_t flag) { return (section.flags & flag) != 0; };
  if (has(SHF_TLS) && std::ranges::none_of(layout.segments, [&](const Segment& segment) {
        return segment.type == PT_TLS &&
               fits(section.address - segment.address, section.size, segment.memory_size);
      })) {
    return fmt::format("no TLS segment has its section {}", section.name);
  }
  // Tools that rewrite libraries leave notes behind, and a thread's zeros take no room in the image.
  if (section.type == SHT_NOTE || (has(SHF_TLS) && section.type == SHT_NOBITS)) return "";
  if (section.type == SHT_NOBITS ? layout.loaded_at(section.address, section.size) == nullptr
                                 : !maps(layout, section.offset, section.address, section.size)) {
    return fmt::format("no LOAD segment puts its section {} at {:#x}", section.name, section.address);
  }
  const std::uint32_t needed = has(SHF_EXECINSTR) ? PF_X : has(SHF_WRITE) ? PF_W : PF_R;
  if (allows(layout, section.address, section.size, needed)) return "";
  return fmt::format("its section {} is in a LOAD segment that cannot be {}", section.name,
                     needed == PF_X   ? "run"
                     : needed == PF_W ? "written"
                                      : "read");
}

/// The loader makes the whole pages of this segment read-only.
bool protects_too_much(const Segment& relro, const ElfLayout& layout) {
  const std::uint64_t start = page_of(relro.address), end = page_of(end_of(relro));
  if (start == end) return false;
  std::uint64_t mapped = 0;
  for (const Segment& load : layout.segments) {
    if (load.type == PT_LOAD) mapped = end_of(load);
  }
  const auto stays_in_use = [&](const AllocatedSection& section) {
    return (section.name == ".data" || section.name == ".bss" || (section.flags & SHF_EXECINSTR) != 0) &&
           section.address < end && start < section.address + section.size;
  };
  return end < start || end >= mapped + largest_page || std::ranges::any_of(layout.sections, stays_in_use);
}

/// The loader finds each of these segments by its address, and not by its offset.
std::string segment_fault(const Segment& segment, const ElfLayout& layout) {
  const auto unless = [](bool holds, const char* name) {
    return holds ? "" : fmt::format("its {} segment is not where its contents are loaded", name);
  };
  const auto is_elsewhere = [&](const AllocatedSection& section) {
    return section.type == SHT_DYNAMIC && section.address != segment.address;
  };
  const bool is_readable = allows(layout, segment.address, segment.memory_size, PF_R);
  switch (segment.type) {
    case PT_DYNAMIC:
      return unless(allows(layout, segment.address, segment.file_size, segment.permissions & PF_W) &&
                        std::ranges::none_of(layout.sections, is_elsewhere),
                    "DYNAMIC");
    case PT_PHDR:
      return unless(maps(layout, layout.segment_table_offset, segment.address, 1), "PHDR");
    case PT_NOTE:
      return unless(segment.alignment != 8 || segment.memory_size == 0 || is_readable, "NOTE");
    case pt_gnu_property:
      return unless(segment.memory_size == 0 || is_readable, "GNU_PROPERTY");
    case PT_TLS:
      if (segment.memory_size > most_zeros || segment.alignment > largest_alignment)
        return "its TLS segment needs more memory than a thread can expect";
      return unless(
          segment.file_size == 0 || (segment.file_size <= segment.memory_size &&
                                     layout.loaded_at(segment.address, segment.file_size) != nullptr),
          "TLS");
    case PT_GNU_RELRO:
      return protects_too_much(segment, layout) ? "its GNU_RELRO segment covers more than its constants" : "";
    default:
      return "";
  }
}

/// A dynamic entry that has the address of a table or a function.
struct AddressTag {
  std::uint64_t tag;
  const char* name;
  std::uint32_t permissions = PF_R;
  std::uint64_t size_tag = DT_NULL;
};

constexpr std::array<AddressTag, 13> address_tags = {{{DT_SYMTAB, "SYMTAB"},
                                                      {DT_STRTAB, "STRTAB", PF_R, DT_STRSZ},
                                                      {DT_HASH, "HASH"},
                                                      {DT_GNU_HASH, "GNU_HASH"},
                                                      {DT_VERSYM, "VERSYM"},
                                                      {DT_VERNEED, "VERNEED"},
                                                      {DT_VERDEF, "VERDEF"},
                                                      {DT_RELA, "RELA", PF_R, DT_RELASZ},
                                                      {DT_JMPREL, "JMPREL", PF_R, DT_PLTRELSZ},
                                                      {DT_INIT, "INIT", PF_X},
                                                      {DT_FINI, "FINI", PF_X},
                                                      {DT_INIT_ARRAY, "INIT_ARRAY", PF_R, DT_INIT_ARRAYSZ},
                                                      {DT_FINI_ARRAY, "FINI_ARRAY", PF_R, DT_FINI_ARRAYSZ}}};

}  // namespace

const Segment* ElfLayout::loaded_at(std::uint64_t address, std::uint64_t size) const {
  const auto found = std::ranges::find_if(segments, [&](const Segment& segment) {
    return segment.type == PT_LOAD && address >= segment.address &&
           fits(address - segment.address, size, segment.memory_size);
  });
  return found == segments.end() ? nullptr : &*found;
}

std::string identity_fault(std::string_view identity) {
  ByteReader bytes(identity, "the ELF header");
  const std::uint8_t version = bytes.seek(EI_VERSION).u8();
  const std::uint8_t system = bytes.u8();
  const std::uint8_t abi = bytes.u8();
  if (version != EV_CURRENT) return fmt::format("its ELF header has version {}", version);
  if (system != ELFOSABI_SYSV && system != ELFOSABI_GNU)
    return fmt::format("its ELF header is for another operating system (OS/ABI {})", system);
  if (abi > (system == ELFOSABI_GNU ? newest_gnu_abi : 0))
    return fmt::format("its ELF header has ABI version {}", abi);
  return bytes.number(EI_NIDENT - EI_PAD) == 0 ? "" : "the padding of its ELF header is not zero";
}

std::string mapping_fault(const ElfLayout& layout) {
  if (std::ranges::count(layout.segments, PT_LOAD, &Segment::type) == 0) return "it has no LOAD segment";
  for (const Segment& load : layout.segments) {
    if (load.type != PT_LOAD) continue;
    if (shift_of(load) % smallest_page != 0)
      return about_load(load, fmt::format("is misaligned: its offset is {:#x}", load.offset));
    if (!fits(load.address, load.memory_size, most_memory)) return about_load(load, "ends beyond all memory");
  }
  return "";
}

std::string layout_fault(const ElfLayout& layout) {
  std::string fault = order_fault(layout);
  for (const AllocatedSection& section : layout.sections) {
    if (fault.empty()) fault = section_fault(section, layout);
  }
  for (const Segment& segment : layout.segments) {
    if (fault.empty()) fault = segment_fault(segment, layout);
  }
  return fault;
}

std::string alignment_fault(const ElfLayout& layout) {
  for (const Segment& load : layout.segments) {
    if (load.type == PT_LOAD &&
        (load.alignment % smallest_page != 0 || (shift_of(load) & (load.alignment - 1)) != 0)) {
      return about_load(load, fmt::format("is misaligned: its offset is {:#x}, and its alignment {:#x}",
                                          load.offset, load.alignment));
    }
  }
  return "";
}

std::string dynamic_fault(const DynamicEntries& entries, const ElfLayout& layout) {
  const auto has = [&](std::uint64_t tag) { return entries.contains(tag); };
  for (const auto& [tag, name, permissions, size_tag] : address_tags) {
    if (!has(tag)) continue;
    if (size_tag != DT_NULL && !has(size_tag)) return fmt::format("its dynamic entry {} has no size", name);
    const std::uint64_t size = size_tag == DT_NULL ? 1 : dynamic_value(entries, size_tag);
    const std::uint64_t address = dynamic_value(entries, tag);
    // Each table starts a section, if the file has sections. A function may be anywhere in the code.
    const bool is_in_place = permissions == PF_X || layout.sections.empty() ||
                             std::ranges::count(layout.sections, address, &AllocatedSection::address) > 0;
    if (size != 0 && !(is_in_place && allows(layout, address, size, permissions)))
      return fmt::format("its dynamic entry {} points at the wrong place, {:#x}", name, address);
  }
  const auto lacks = [](const char* name) { return fmt::format("it has no valid dynamic entry {}", name); };
  if (!has(DT_SYMTAB)) return lacks("SYMTAB");
  if (!has(DT_HASH) && !has(DT_GNU_HASH)) return lacks("GNU_HASH");
  if (has(DT_VERNEEDNUM) != has(DT_VERNEED)) return lacks("VERNEED");
  if (has(DT_VERNEED) && !has(DT_VERSYM)) return lacks("VERSYM");
  if (has(DT_PLTREL) != has(DT_JMPREL)) return lacks("JMPREL");
  if (!layout.is_wide) return "";
  if (has(DT_PLTREL) && dynamic_value(entries, DT_PLTREL) != DT_RELA) return lacks("PLTREL");
  if (!has(DT_RELA) && dynamic_value(entries, DT_RELASZ) != 0) return lacks("RELA");
  return has(DT_RELA) && dynamic_value(entries, DT_RELAENT) != sizeof(Elf64_Rela) ? lacks("RELAENT") : "";
}

std::uint64_t dynamic_value(const DynamicEntries& entries, std::uint64_t tag) {
  const auto [first, end] = entries.equal_range(tag);
  return first == end ? 0 : std::prev(end)->second;
}

}  // namespace tebuild::binary
