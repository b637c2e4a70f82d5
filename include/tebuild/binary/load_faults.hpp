#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

/// What glibc's loader refuses in an ELF file's headers, or crashes on. Each function returns a clause such
/// as "it has no LOAD segment", or "" if it finds no fault.
namespace tebuild::binary {

struct Segment {
  std::uint32_t type = 0;
  std::uint32_t permissions = 0;
  std::uint64_t offset = 0;
  std::uint64_t address = 0;
  std::uint64_t file_size = 0;
  std::uint64_t memory_size = 0;
  std::uint64_t alignment = 0;
};

/// A section that must be in memory when the file is loaded.
struct AllocatedSection {
  std::string name;
  std::uint32_t type = 0;
  std::uint64_t flags = 0;
  std::uint64_t offset = 0;
  std::uint64_t address = 0;
  std::uint64_t size = 0;
};

struct ElfLayout {
  bool is_wide = true;
  std::uint64_t segment_table_offset = 0;
  std::vector<Segment> segments;
  std::vector<AllocatedSection> sections;

  /// The LOAD segment whose memory has this range, or null.
  const Segment* loaded_at(std::uint64_t address, std::uint64_t size) const;
};

using DynamicEntries = std::multimap<std::uint64_t, std::uint64_t>;
/// The value of the last entry with this tag, as the loader takes it, or 0.
std::uint64_t dynamic_value(const DynamicEntries& entries, std::uint64_t tag);

/// `identity` is the first 16 bytes of the file.
std::string identity_fault(std::string_view identity);
/// Whether the kernel can map the LOAD segments. This is all that is asked of a program.
std::string mapping_fault(const ElfLayout& layout);
/// Whether a library's segments put its contents where its code expects them. The loader ignores sections,
/// but they show what the linker meant.
std::string layout_fault(const ElfLayout& layout);
/// What only glibc before 2.35 refuses.
std::string alignment_fault(const ElfLayout& layout);
std::string dynamic_fault(const DynamicEntries& entries, const ElfLayout& layout);

}  // namespace tebuild::binary
