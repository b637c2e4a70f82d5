#include "tebuild/binary/elf.hpp"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <utility>

#include "tebuild/binary/load_faults.hpp"

namespace tebuild::binary {
namespace {

constexpr std::size_t symbols_for_a_version = 8;
constexpr std::size_t most_versions = 10'000;
constexpr std::size_t most_dynamic_entries = 10'000;
constexpr std::uint64_t largest_note_segment = 4096;
constexpr std::uint64_t relocations_at_a_time = 1 << 16;
constexpr std::size_t most_segments = 1000;
constexpr std::size_t most_allocated_sections = 10'000;
// The portable build has glibc 2.28's <elf.h>, which lacks these.
constexpr std::uint64_t dt_relr = 36;
constexpr int em_loongarch = 258;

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
                                                      {em_loongarch, "loongarch64"},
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
    try {
      read_dynamic();
    } catch (const FormatError&) {
      // A segment that is out of place garbles the tables in it, and is the better thing to name.
      if (const std::string fault = mapping_fault(layout_); !fault.empty()) throw FormatError(fault);
      throw;
    }
    elf_.kind = kind();
    find_faults();
    return std::move(elf_);
  }

 private:
  struct HeaderTable {
    std::uint64_t offset = 0;
    std::uint64_t entry_size = 0;
    std::uint64_t count = 0;
  };
  struct SectionHeader {
    std::uint32_t name, type, link;
    std::uint64_t flags, address;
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

  void find_faults() {
    LoadFaults& faults = elf_.faults;
    if (type_ == ET_EXEC || is_pie_) faults.as_library = "it is linked as a program";
    if (elf_.kind == Elf::Kind::other) {
      faults.as_library = type_ == ET_DYN || type_ == ET_EXEC ? "it has no dynamic section"
                                                              : fmt::format("its ELF type is {}", type_);
    }
    if (!elf_.is_loadable()) return;
    // The kernel, which starts a program, asks far less than the loader.
    if (!faults.as_library.empty()) faults.always.clear();
    note_fault(mapping_fault(layout_));
    if (!faults.as_library.empty()) return;
    note_fault(layout_fault(layout_));
    faults.before_glibc_2_35 = alignment_fault(layout_);
    for (const Segment& segment : layout_.segments) {
      if (segment.type == PT_TLS && has_static_tls_) faults.static_tls = segment.memory_size;
    }
  }

  void note_fault(std::string fault) {
    if (elf_.faults.always.empty()) elf_.faults.always = std::move(fault);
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
    layout_.is_wide = wide_ = width == ELFCLASS64;
    endian_ = order == ELFDATA2LSB ? Endian::little : Endian::big;
    elf_.abi_version = ident.seek(EI_ABIVERSION).u8();

    const std::string bytes =
        file_.read(0, wide_ ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr), "the ELF header");
    ByteReader header(bytes, "the ELF header", endian_);
    type_ = header.seek(EI_NIDENT).u16();
    elf_.machine = machine_name(header.u16(), wide_, endian_);
    const std::uint32_t version = header.u32();
    layout_.segment_table_offset = segment_table_.offset = header.skip(word()).number(word());
    section_table_.offset = header.number(word());
    elf_.flags = header.u32();
    segment_table_.entry_size = header.skip(2).u16();
    segment_table_.count = header.u16();
    section_table_.entry_size = header.u16();
    section_table_.count = header.u16();
    names_section_ = header.u16();
    if (!elf_.is_host_code()) {
      elf_.faults.as_library = "it is code for " + elf_.machine;
    } else if (type_ == ET_DYN) {
      note_fault(identity_fault(identity));
      if (version != EV_CURRENT) note_fault(fmt::format("its ELF header has version {}", version));
      if (segment_table_.entry_size != (wide_ ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr)))
        note_fault("its table of segments has entries of the wrong size");
    }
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
    if (segment_table_.count > most_segments) throw FormatError("the table of segments has no end");
    for_each_entry(segment_table_, "the table of segments", [&](ByteReader entry) {
      Segment& segment = layout_.segments.emplace_back(Segment{entry.u32()});
      segment.offset = entry.seek(word()).number(word());
      segment.address = entry.number(word());
      segment.file_size = entry.skip(word()).number(word());
      segment.memory_size = entry.number(word());
      segment.permissions = entry.seek(wide_ ? 4 : 24).u32();
      segment.alignment = entry.seek(wide_ ? 48 : 28).number(word());
      add_segment(segment);
    });
  }

  void add_segment(const Segment& segment) {
    if (segment.type == PT_GNU_STACK) elf_.executable_stack = (segment.permissions & PF_X) != 0;
    if (segment.type == PT_INTERP) has_interpreter_ = true;
    if (segment.type == PT_NOTE && segment.alignment == 8) read_properties(segment);
    if (segment.type == PT_DYNAMIC) {
      dynamic_is_stripped_ = dynamic_is_stripped_ || segment.file_size == 0;
      dynamic_ = segment;
    }
    if (segment.type != PT_LOAD || segment.file_size == 0) return;
    file_.require(segment.offset, segment.file_size, "a segment");
    // A segment can be mapped if its offset and its address agree within a page.
    const std::uint64_t bits =
        segment.alignment | (segment.address - segment.offset) | std::uint64_t{1} << 63;
    const std::uint64_t page = std::uint64_t{1} << std::countr_zero(bits);
    elf_.largest_page = elf_.largest_page == 0 ? page : std::min(elf_.largest_page, page);
  }

  /// Like the loader, this reads only the first such segment.
  void read_properties(const Segment& notes) {
    if (elf_.machine != "x86_64" || std::exchange(has_properties_, true) ||
        notes.file_size > largest_note_segment || !fits(notes.offset, notes.file_size, file_.size())) {
      return;
    }
    elf_.x86_level = x86_level_in(file_.read(notes.offset, notes.file_size, "a note"));
  }

  std::vector<SectionHeader> section_headers(const HeaderTable& table) {
    std::vector<SectionHeader> headers;
    for_each_entry(table, "the table of sections", [&](ByteReader entry) {
      SectionHeader header{entry.u32(), entry.u32()};
      header.flags = entry.number(word());
      header.address = entry.number(word());
      header.place = {entry.number(word()), entry.number(word())};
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
      if (header.type == SHT_NULL) continue;
      const std::string_view name = start_of_name(ByteReader(names, "a section's name").seek(header.name));
      if ((header.flags & SHF_ALLOC) != 0 && header.place.size > 0 &&
          layout_.sections.size() < most_allocated_sections) {
        layout_.sections.push_back({std::string(name), header.type, header.flags, header.place.offset,
                                    header.address, header.place.size});
      }
      if (header.type == SHT_NOBITS) continue;
      file_.require(header.place.offset, header.place.size, "a section");
      if (header.type == SHT_DYNSYM) symbol_table_ = header.place;
      if (header.type == SHT_SYMTAB) elf_.has_symbol_table = true;
      if (header.type == SHT_GNU_versym) symbol_versions_ = header.place;
      if (name.starts_with(".debug_") || name.starts_with(".zdebug_")) elf_.debug_bytes += header.place.size;
      if (name == ".rehearsal") elf_.rehearsal_marks = header.place;
      if (name == ".nvFatBinSegment") elf_.fatbin_wrappers = header.place;
      if (name == ".nv_fatbin") add_fatbin(header.place, elf_.fatbins);
      // Relocatable GPU code counts by itself only in an object, which is still to be linked.
      if (name == "__nv_relfatbin")
        add_fatbin(header.place, type_ == ET_REL ? elf_.fatbins : elf_.relocatable_fatbins);
    }
    elf_.has_sections = true;
  }

  static std::string_view start_of_name(ByteReader section_name) {
    const std::string_view start = section_name.take(std::min<std::size_t>(section_name.left(), 24));
    return start.substr(0, start.find('\0'));
  }

  void add_fatbin(const Section& place, std::vector<Section>& into) {
    fatbin_bytes_ += place.size;
    if (fatbin_bytes_ > file_.size()) throw FormatError("its sections of GPU code overlap");
    into.push_back(place);
  }

  std::uint64_t offset_of(std::uint64_t address, const char* what) const {
    const Segment* load = layout_.loaded_at(address, 1);
    if (load == nullptr || address - load->address >= load->file_size)
      throw FormatError(fmt::format("{} is in no segment", what));
    return load->offset + (address - load->address);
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
    if (dynamic_.file_size == 0) return entries;
    const char* what = "the dynamic segment";
    const std::string bytes = file_.read(offset_of(dynamic_.address, what), dynamic_.file_size, what);
    for (ByteReader reader(bytes, what, endian_); reader.left() > 0;) {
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
    elf_.symbols.names = std::make_shared<const std::string>(file_.read(
        offset_of(dynamic_value(entries, DT_STRTAB), what), dynamic_value(entries, DT_STRSZ), what));
    for (const auto& [tag, value] : entries) {
      if (tag == DT_NEEDED) elf_.needed.emplace_back(name_at(value));
      if (tag == DT_SONAME) elf_.soname = name_at(value);
      if (tag == DT_RPATH || tag == DT_RUNPATH) {
        for (std::string& folder : split(name_at(value), ':')) elf_.rpath.push_back(std::move(folder));
      }
    }
    elf_.has_runpath = entries.contains(DT_RUNPATH);
    is_pie_ = (dynamic_value(entries, DT_FLAGS_1) & DF_1_PIE) != 0;
    elf_.faults.forbids_dlopen = (dynamic_value(entries, DT_FLAGS_1) & DF_1_NOOPEN) != 0;
    note_fault(dynamic_fault(entries, layout_));
    if (const std::uint64_t count = dynamic_value(entries, DT_VERDEFNUM); count > 0)
      read_definitions(offset_of(dynamic_value(entries, DT_VERDEF), "the table of versions"), count);
    if (const std::uint64_t count = dynamic_value(entries, DT_VERNEEDNUM); count > 0)
      read_versions(offset_of(dynamic_value(entries, DT_VERNEED), "the table of versions"), count);
    read_symbols(relocated_symbols(entries));
    if (entries.contains(dt_relr) && contains(elf_.needed, "libc.so.6") && !elf_.versions.empty() &&
        std::ranges::count(elf_.versions, "GLIBC_ABI_DT_RELR", &VersionNeed::version) == 0) {
      note_fault("it has packed relocations, and does not ask glibc for GLIBC_ABI_DT_RELR");
    }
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

  bool is_relative(std::uint64_t relocation_address) {
    const char* what = "the table of relocations";
    const std::string bytes = file_.read(offset_of(relocation_address, what), sizeof(Elf64_Rela), what);
    return ELF64_R_TYPE(ByteReader(bytes, what, endian_).skip(8).u64()) ==
           (elf_.machine == "x86_64" ? R_X86_64_RELATIVE : R_AARCH64_RELATIVE);
  }

  /// Says by index which symbols a relocation names. It is empty except on x86_64 and aarch64.
  std::vector<bool> relocated_symbols(const DynamicEntries& entries) {
    if (!wide_ || (elf_.machine != "x86_64" && elf_.machine != "aarch64")) return {};
    std::vector<bool> relocated(std::min(symbol_table_.size, ByteSource::largest_piece) / sizeof(Elf64_Sym));
    const std::uint64_t static_tls_type = elf_.machine == "x86_64" ? R_X86_64_TPOFF64 : R_AARCH64_TLS_TPREL;
    const auto read_table = [&](std::uint64_t address_tag, std::uint64_t size_tag, std::uint64_t first) {
      const char* what = "the table of relocations";
      const std::uint64_t count = dynamic_value(entries, size_tag) / sizeof(Elf64_Rela);
      if (first >= count) return;
      const std::uint64_t offset = offset_of(dynamic_value(entries, address_tag), what);
      for (; first < count; first += relocations_at_a_time) {
        const HeaderTable part{offset + first * sizeof(Elf64_Rela), sizeof(Elf64_Rela),
                               std::min(relocations_at_a_time, count - first)};
        for_each_entry(part, what, [&](ByteReader entry) {
          const std::uint64_t info = entry.skip(8).u64();
          const std::uint64_t symbol = ELF64_R_SYM(info);
          if (ELF64_R_TYPE(info) == static_tls_type) static_tls_symbols_.insert(symbol);
          if (symbol < relocated.size()) relocated[symbol] = true;
        });
      }
    };
    // Most relocations name no symbol. The linker puts those first, and the loader trusts their count.
    const std::uint64_t relative = std::min(dynamic_value(entries, DT_RELACOUNT),
                                            dynamic_value(entries, DT_RELASZ) / sizeof(Elf64_Rela));
    if (relative > 0 && !is_relative(dynamic_value(entries, DT_RELA) + (relative - 1) * sizeof(Elf64_Rela)))
      note_fault("its dynamic entry RELACOUNT disagrees with its relocations");
    read_table(DT_RELA, DT_RELASZ, relative);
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
      if (record.u16() != VER_NEED_CURRENT) note_fault("its table of versions has an unknown format");
      const std::uint16_t count = record.u16();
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
      if ((defined || index == 0) && static_tls_symbols_.contains(index)) has_static_tls_ = true;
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
  ElfLayout layout_;
  Segment dynamic_;
  std::set<std::uint64_t> static_tls_symbols_;
  bool has_static_tls_ = false;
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
