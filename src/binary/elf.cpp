#include "tebuild/binary/elf.hpp"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

namespace tebuild::binary {
namespace {

constexpr std::size_t symbols_for_a_version = 8;
constexpr std::size_t most_versions = 10'000;
constexpr std::size_t most_dynamic_entries = 10'000;
constexpr std::uint64_t largest_note_segment = 4096;
constexpr std::uint64_t relocations_at_a_time = 1 << 16;

using DynamicEntries = std::multimap<std::uint64_t, std::uint64_t>;

std::uint64_t value_of(const DynamicEntries& entries, std::uint64_t tag) {
  const auto found = entries.find(tag);
  return found == entries.end() ? 0 : found->second;
}

/// Takes `size` bytes and their padding, as far as they are there. Tools that rewrite libraries have been
/// known to damage notes, which the loader then ignores.
std::string_view take_padded(ByteReader& notes, std::uint64_t size, std::uint64_t used) {
  constexpr std::uint64_t alignment = 8;
  const std::uint64_t padding = (alignment - (used + size) % alignment) % alignment;
  return notes.take(std::min<std::uint64_t>(size + padding, notes.left())).substr(0, size);
}

/// The property has one bit for each level of the x86-64 psABI.
unsigned x86_level_in(std::string_view segment) {
  constexpr std::uint32_t known_levels = 0xF;
  for (ByteReader notes(segment, "a note"); notes.left() >= sizeof(Elf64_Nhdr);) {
    const std::uint32_t owner_size = notes.u32();
    const std::uint32_t size = notes.u32();
    const std::uint32_t type = notes.u32();
    const bool is_gnu = take_padded(notes, owner_size, sizeof(Elf64_Nhdr)).starts_with("GNU");
    ByteReader properties(take_padded(notes, size, 0), "a note");
    while (is_gnu && type == NT_GNU_PROPERTY_TYPE_0 && properties.left() >= 8) {
      const std::uint32_t property = properties.u32();
      ByteReader value(take_padded(properties, properties.u32(), 0), "a note");
      if (property == GNU_PROPERTY_X86_ISA_1_NEEDED && value.left() == 4)
        return std::bit_width(value.u32() & known_levels);
    }
  }
  return 0;
}

std::string machine_name(std::uint16_t machine, bool wide, Endian endian) {
  const bool is_little = endian == Endian::little;
  const std::map<std::uint16_t, std::string> names = {{EM_X86_64, wide ? "x86_64" : "x32"},
                                                      {EM_AARCH64, is_little ? "aarch64" : "aarch64_be"},
                                                      {EM_386, "i686"},
                                                      {EM_ARM, "armv7l"},
                                                      {EM_PPC64, is_little ? "ppc64le" : "ppc64"},
                                                      {EM_S390, wide ? "s390x" : "s390"},
                                                      {EM_RISCV, wide ? "riscv64" : "riscv32"},
                                                      {EM_LOONGARCH, "loongarch64"},
                                                      {EM_CUDA, "cuda"},
                                                      {EM_AMDGPU, "amdgpu"},
                                                      {EM_BPF, "bpf"}};
  return names.contains(machine) ? names.at(machine) : fmt::format("machine_{}", machine);
}

/// What the loader needs comes from the segments, as the loader takes it. The sections add the number
/// of symbols and the place of the GPU code.
class ElfParser {
 public:
  explicit ElfParser(ByteSource& file) : file_(file) {}

  Elf parse() && {
    read_header();
    if (!elf_.is_host_code()) return std::move(elf_);
    read_segments();
    read_sections();
    read_dynamic();
    elf_.kind = kind();
    return std::move(elf_);
  }

 private:
  struct HeaderTable {
    std::uint64_t offset = 0;
    std::uint64_t entry_size = 0;
    std::uint64_t count = 0;
  };
  struct Segment {
    std::uint64_t offset, address, size;
  };
  struct SectionHeader {
    std::uint32_t name, type, link;
    Section place;
  };

  std::size_t word() const { return wide_ ? 8 : 4; }

  Elf::Kind kind() const {
    if (type_ == ET_REL) return Elf::Kind::object;
    const bool is_linked = elf_.symbols.names != nullptr;
    if (dynamic_is_stripped_ || (type_ != ET_EXEC && (type_ != ET_DYN || !is_linked)))
      return Elf::Kind::other;
    return type_ == ET_EXEC || is_pie_ || (has_interpreter_ && elf_.soname.empty()) ? Elf::Kind::program
                                                                                    : Elf::Kind::library;
  }

  void read_header() {
    const std::string identity = file_.read(0, EI_NIDENT, "the ELF header");
    ByteReader ident(identity, "the ELF header");
    if (ident.take(4) != elf_magic) throw FormatError("it is not an ELF file");
    const std::uint8_t width = ident.u8();
    const std::uint8_t order = ident.u8();
    if ((width != ELFCLASS32 && width != ELFCLASS64) || (order != ELFDATA2LSB && order != ELFDATA2MSB)) {
      throw FormatError("the ELF header has no valid class and byte order");
    }
    wide_ = width == ELFCLASS64;
    endian_ = order == ELFDATA2LSB ? Endian::little : Endian::big;
    elf_.abi_version = ident.seek(EI_ABIVERSION).u8();

    const std::string bytes =
        file_.read(0, wide_ ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr), "the ELF header");
    ByteReader header(bytes, "the ELF header", endian_);
    type_ = header.seek(EI_NIDENT).u16();
    elf_.machine = machine_name(header.u16(), wide_, endian_);
    segment_table_.offset = header.skip(4 + word()).number(word());
    section_table_.offset = header.number(word());
    elf_.flags = header.u32();
    segment_table_.entry_size = header.skip(2).u16();
    segment_table_.count = header.u16();
    section_table_.entry_size = header.u16();
    section_table_.count = header.u16();
    names_section_ = header.u16();
  }

  template <typename Visit>
  void for_each_entry(const HeaderTable& table, const char* what, Visit visit) {
    if (table.count == 0) return;
    if (table.entry_size == 0 || table.count > file_.size() / table.entry_size) {
      throw FormatError(fmt::format("{} is larger than the file", what));
    }
    const std::string bytes = file_.read(table.offset, table.count * table.entry_size, what);
    for (ByteReader entries(bytes, what); entries.left() > 0;) {
      visit(ByteReader(entries.take(table.entry_size), what, endian_));
    }
  }

  void read_segments() {
    // Without PT_GNU_STACK, the loader on x86 assumes the worst.
    elf_.executable_stack = elf_.machine == "x86_64" || elf_.machine == "i686";
    for_each_entry(segment_table_, "the table of segments", [&](ByteReader entry) {
      const std::uint32_t type = entry.u32();
      const Segment segment{entry.seek(word()).number(word()), entry.number(word()),
                            entry.skip(word()).number(word())};
      const std::uint32_t permissions = entry.seek(wide_ ? 4 : 24).u32();
      const std::uint64_t alignment = entry.seek(wide_ ? 48 : 28).number(word());
      if (type == PT_GNU_STACK) elf_.executable_stack = (permissions & PF_X) != 0;
      if (type == PT_INTERP) has_interpreter_ = true;
      if (type == PT_NOTE && alignment == 8) read_properties(segment);
      if (type == PT_DYNAMIC) dynamic_is_stripped_ = segment.size == 0;
      if (segment.size == 0 || (type != PT_LOAD && type != PT_DYNAMIC)) return;
      file_.require(segment.offset, segment.size, "a segment");
      if (type == PT_LOAD) add_loaded(segment, alignment);
      if (type == PT_DYNAMIC) dynamic_ = segment;
    });
  }

  /// A segment can be mapped if its offset and its address agree within a page.
  void add_loaded(const Segment& segment, std::uint64_t alignment) {
    const std::uint64_t bits = alignment | (segment.address - segment.offset) | std::uint64_t{1} << 63;
    const std::uint64_t page = std::uint64_t{1} << std::countr_zero(bits);
    elf_.largest_page = loaded_.empty() ? page : std::min(elf_.largest_page, page);
    loaded_.push_back(segment);
  }

  /// Like the loader, this reads only the first such segment.
  void read_properties(const Segment& notes) {
    if (elf_.machine != "x86_64" || std::exchange(has_properties_, true) ||
        notes.size > largest_note_segment || !fits(notes.offset, notes.size, file_.size())) {
      return;
    }
    elf_.x86_level = x86_level_in(file_.read(notes.offset, notes.size, "a note"));
  }

  std::vector<SectionHeader> section_headers(const HeaderTable& table) {
    std::vector<SectionHeader> headers;
    for_each_entry(table, "the table of sections", [&](ByteReader entry) {
      SectionHeader header{entry.u32(), entry.u32()};
      header.place = {entry.skip(2 * word()).number(word()), entry.number(word())};
      header.link = entry.u32();
      headers.push_back(header);
    });
    return headers;
  }

  void read_sections() {
    if (section_table_.offset == 0) return;
    // Numbers too large for the ELF header stand in the first section header.
    if (section_table_.count == 0 || names_section_ == SHN_XINDEX) {
      const SectionHeader first = section_headers({section_table_.offset, section_table_.entry_size, 1})[0];
      if (section_table_.count == 0) section_table_.count = first.place.size;
      if (names_section_ == SHN_XINDEX) names_section_ = first.link;
    }
    const std::vector<SectionHeader> headers = section_headers(section_table_);
    if (names_section_ == SHN_UNDEF) return;
    if (names_section_ >= headers.size()) throw FormatError("the section of section names is missing");
    const Section& place = headers[names_section_].place;
    const std::string names = file_.read(place.offset, place.size, "the section of section names");
    for (const SectionHeader& header : headers) {
      if (header.type == SHT_NULL || header.type == SHT_NOBITS) continue;
      file_.require(header.place.offset, header.place.size, "a section");
      if (header.type == SHT_DYNSYM) symbol_table_ = header.place;
      if (header.type == SHT_SYMTAB) elf_.has_symbol_table = true;
      if (header.type == SHT_GNU_versym) symbol_versions_ = header.place;
      const std::string_view name = start_of_name(ByteReader(names, "a section's name").seek(header.name));
      if (name.starts_with(".debug_") || name.starts_with(".zdebug_")) elf_.debug_bytes += header.place.size;
      if (name == ".rehearsal") elf_.rehearsal_marks = header.place;
      // Relocatable GPU code is a linker's input: it counts in an object, and is dead weight in a library.
      if (name == ".nv_fatbin" || (type_ == ET_REL && name == "__nv_relfatbin")) add_fatbin(header.place);
    }
    elf_.has_sections = true;
  }

  static std::string_view start_of_name(ByteReader section_name) {
    const std::string_view start = section_name.take(std::min<std::size_t>(section_name.left(), 16));
    return start.substr(0, start.find('\0'));
  }

  void add_fatbin(const Section& place) {
    fatbin_bytes_ += place.size;
    if (fatbin_bytes_ > file_.size()) throw FormatError("its sections of GPU code overlap");
    elf_.fatbins.push_back(place);
  }

  std::uint64_t offset_of(std::uint64_t address, const char* what) const {
    for (const Segment& segment : loaded_) {
      if (address >= segment.address && address - segment.address < segment.size) {
        return segment.offset + (address - segment.address);
      }
    }
    throw FormatError(fmt::format("{} is in no segment", what));
  }

  /// Names may share their bytes, but not so often that a small file takes long to read.
  std::string_view name_at(std::uint64_t offset) {
    const std::string& names = *elf_.symbols.names;
    const std::string_view name = ByteReader(names, "the table of dynamic names").seek(offset).c_string();
    name_bytes_ += name.size();
    if (name_bytes_ > 8 * names.size() + (1 << 16)) throw FormatError("its dynamic names overlap");
    return name;
  }

  DynamicEntries dynamic_entries() {
    DynamicEntries entries;
    const std::string bytes = file_.read(dynamic_.offset, dynamic_.size, "the dynamic segment");
    for (ByteReader reader(bytes, "the dynamic segment", endian_); reader.left() > 0;) {
      const std::uint64_t tag = reader.number(word());
      if (tag == DT_NULL) break;
      if (entries.size() == most_dynamic_entries) throw FormatError("the dynamic segment has no end");
      entries.emplace(tag, reader.number(word()));
    }
    return entries;
  }

  void read_dynamic() {
    const DynamicEntries entries = dynamic_entries();
    if (entries.empty()) return;
    const char* what = "the table of dynamic names";
    elf_.symbols.names = std::make_shared<const std::string>(
        file_.read(offset_of(value_of(entries, DT_STRTAB), what), value_of(entries, DT_STRSZ), what));
    for (const auto& [tag, value] : entries) {
      if (tag == DT_NEEDED) elf_.needed.emplace_back(name_at(value));
      if (tag == DT_SONAME) elf_.soname = name_at(value);
      if (tag == DT_RPATH || tag == DT_RUNPATH) {
        for (std::string& folder : split(name_at(value), ':')) elf_.rpath.push_back(std::move(folder));
      }
    }
    elf_.has_runpath = entries.contains(DT_RUNPATH);
    is_pie_ = (value_of(entries, DT_FLAGS_1) & DF_1_PIE) != 0;
    if (const std::uint64_t count = value_of(entries, DT_VERDEFNUM); count > 0)
      read_definitions(offset_of(value_of(entries, DT_VERDEF), "the table of versions"), count);
    if (const std::uint64_t count = value_of(entries, DT_VERNEEDNUM); count > 0)
      read_versions(offset_of(value_of(entries, DT_VERNEED), "the table of versions"), count);
    read_symbols(relocated_symbols(entries));
  }

  /// A linked list of the versions that it defines. Each record points to its name.
  void read_definitions(std::uint64_t offset, std::uint64_t count) {
    const char* what = "the table of versions";
    if (count > most_versions) throw FormatError("the table of versions has no end");
    for (; count > 0; --count) {
      const std::string bytes = file_.read(offset, sizeof(Elf64_Verdef), what);
      ByteReader record(bytes, what, endian_);
      const bool names_the_file = (record.skip(2).u16() & VER_FLG_BASE) != 0;
      const std::uint16_t number = record.u16();
      const std::string name = file_.read(offset + record.skip(6).u32(), 4, what);
      offset += record.u32();
      if (names_the_file) continue;
      definition_at_[number] = static_cast<std::uint16_t>(elf_.defined_versions.size());
      elf_.defined_versions.emplace_back(name_at(ByteReader(name, what, endian_).u32()));
    }
  }

  /// Says by index which symbols a relocation names. It is empty except on x86_64 and aarch64.
  std::vector<bool> relocated_symbols(const DynamicEntries& entries) {
    if (!wide_ || (elf_.machine != "x86_64" && elf_.machine != "aarch64")) return {};
    std::vector<bool> relocated(std::min(symbol_table_.size, ByteSource::largest_piece) / sizeof(Elf64_Sym));
    const auto read_table = [&](std::uint64_t address_tag, std::uint64_t size_tag, std::uint64_t first) {
      const char* what = "the table of relocations";
      const std::uint64_t count = value_of(entries, size_tag) / sizeof(Elf64_Rela);
      if (first >= count) return;
      const std::uint64_t offset = offset_of(value_of(entries, address_tag), what);
      for (; first < count; first += relocations_at_a_time) {
        const HeaderTable part{offset + first * sizeof(Elf64_Rela), sizeof(Elf64_Rela),
                               std::min(relocations_at_a_time, count - first)};
        for_each_entry(part, what, [&](ByteReader entry) {
          const std::uint64_t symbol = ELF64_R_SYM(entry.skip(8).u64());
          if (symbol < relocated.size()) relocated[symbol] = true;
        });
      }
    };
    // Most relocations name no symbol, and the linker puts those first.
    read_table(DT_RELA, DT_RELASZ, value_of(entries, DT_RELACOUNT));
    read_table(DT_JMPREL, DT_PLTRELSZ, 0);
    return relocated;
  }

  /// A linked list of libraries, each with a linked list of versions. Both records have 16 bytes.
  void read_versions(std::uint64_t offset, std::uint64_t libraries) {
    const char* what = "the table of versions";
    if (libraries > most_versions) throw FormatError("the table of versions has no end");
    for (; libraries > 0; --libraries) {
      const std::string bytes = file_.read(offset, sizeof(Elf64_Verneed), what);
      ByteReader record(bytes, what, endian_);
      const std::uint16_t count = record.skip(2).u16();
      const std::uint32_t library = record.u32();
      std::uint64_t next_version = offset + record.u32();
      for (std::uint16_t i = 0; i < count; ++i) next_version += read_version(next_version, library);
      offset += record.u32();
    }
  }

  /// Returns the distance to the next version.
  std::uint32_t read_version(std::uint64_t offset, std::uint32_t library) {
    if (elf_.versions.size() == most_versions) throw FormatError("the table of versions has no end");
    const std::string bytes = file_.read(offset, sizeof(Elf64_Vernaux), "the table of versions");
    ByteReader record(bytes, "the table of versions", endian_);
    version_at_[record.skip(6).u16()] = static_cast<std::uint16_t>(elf_.versions.size());
    elf_.versions.push_back({std::string(name_at(library)), std::string(name_at(record.u32()))});
    return record.u32();
  }

  static std::uint16_t index_in(const std::map<unsigned, std::uint16_t>& indexes, unsigned number) {
    const auto found = indexes.find(number);
    return found == indexes.end() ? no_version : found->second;
  }

  void read_symbols(const std::vector<bool>& relocated) {
    const std::string numbers = file_.read(symbol_versions_.offset, symbol_versions_.size, "symbol versions");
    ByteReader versions(numbers, "the table of symbol versions", endian_);
    const std::uint64_t entry_size = wide_ ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
    const HeaderTable table{symbol_table_.offset, entry_size, symbol_table_.size / entry_size};
    std::size_t next = 0;
    for_each_entry(table, "the table of symbols", [&](ByteReader entry) {
      const std::size_t index = next++;
      const std::string_view name = name_at(entry.u32());
      const int binding = ELF64_ST_BIND(entry.skip(wide_ ? 0 : 8).u8());
      const bool defined = entry.skip(1).u16() != SHN_UNDEF;
      const unsigned number = numbers.empty() ? 0 : versions.u16() & 0x7FFF;
      if (name.empty() || binding == STB_LOCAL) return;
      const std::uint16_t need = index_in(version_at_, number);
      if (need != no_version && elf_.versions[need].symbols.size() < symbols_for_a_version)
        elf_.versions[need].symbols.emplace_back(name);
      if (defined) {
        elf_.symbols.exports.push_back({name, index_in(definition_at_, number)});
      } else {
        elf_.symbols.imports.push_back(
            {name, need, binding == STB_WEAK, index >= relocated.size() || relocated[index]});
      }
    });
  }

  ByteSource& file_;
  Elf elf_;
  bool wide_ = true;
  std::uint16_t type_ = ET_NONE;
  bool is_pie_ = false;
  bool has_interpreter_ = false;
  bool has_properties_ = false;
  bool dynamic_is_stripped_ = false;
  Endian endian_ = Endian::little;
  HeaderTable segment_table_;
  HeaderTable section_table_;
  std::uint64_t names_section_ = 0;
  std::vector<Segment> loaded_;
  Segment dynamic_{};
  Section symbol_table_;
  Section symbol_versions_;
  std::map<unsigned, std::uint16_t> version_at_;
  std::map<unsigned, std::uint16_t> definition_at_;
  std::uint64_t name_bytes_ = 0;
  std::uint64_t fatbin_bytes_ = 0;
};

}  // namespace

Elf read_elf(ByteSource& file) { return ElfParser(file).parse(); }

}  // namespace tebuild::binary
