#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tebuild/base/text.hpp"
#include "tebuild/binary/byte_reader.hpp"

namespace tebuild::binary {

inline constexpr std::string_view elf_magic = "\177ELF";

struct Section {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

/// One entry of `.gnu.version_r`.
struct VersionNeed {
  std::string library;  // libc.so.6
  std::string version;  // GLIBC_2.34
  Strings symbols;      // the first few that have this version
};

inline constexpr std::uint16_t no_version = 0xFFFF;

struct Import {
  std::string_view name;
  std::uint16_t version = no_version;  // an index of `Elf::versions`
  bool weak = false;
  bool relocated = true;  // the loader does not look up a symbol that no relocation names

  bool is_required() const { return relocated && !weak; }
};

struct Export {
  std::string_view name;
  std::uint16_t version = no_version;  // an index of `Elf::defined_versions`
};

/// The dynamic symbols.
struct Symbols {
  std::shared_ptr<const std::string> names;  // what the views point into
  std::vector<Import> imports;
  std::vector<Export> exports;
};

/// Why glibc would not load a file. Each text is a clause such as "it has no LOAD segment", or is empty.
struct LoadFaults {
  std::string always;
  std::string before_glibc_2_35;
  std::string as_library;  // it may still run as a program
  bool forbids_dlopen = false;
  std::uint64_t static_tls = 0;  // the bytes that it takes from the small reserve of each thread
};

struct Elf {
  /// `other` is a file of debug data, for example.
  enum class Kind { library, program, object, other };

  std::string machine;  // as platform tags spell it; also "cuda", "amdgpu" and "bpf"
  Kind kind = Kind::other;
  std::string soname;
  Strings needed;
  Strings rpath;             // of RPATH and RUNPATH
  bool has_runpath = false;  // unlike RPATH, it does not apply to the needs of what it loads
  std::vector<VersionNeed> versions;
  Strings defined_versions;
  Symbols symbols;
  LoadFaults faults;
  bool executable_stack = false;
  std::uint64_t largest_page = 0;  // that its segments are aligned for; 0 without segments
  unsigned x86_level = 0;          // 3 if a note says that it needs x86-64-v3
  std::uint64_t debug_bytes = 0;
  bool has_symbol_table = false;  // the full table, which `strip` removes
  std::vector<Section> fatbins;
  std::vector<Section> relocatable_fatbins;  // of a library or program: the inputs of its device links
  Section fatbin_wrappers;                   // see count_device_links
  Section rehearsal_marks;                   // see read_rehearsal_marks
  bool has_sections = false;                 // without them, neither symbols nor GPU code can be found
  std::uint32_t flags = 0;
  std::uint8_t abi_version = 0;

  /// Whether this is code for a CPU, and so bound by the platform tag.
  bool is_host_code() const { return machine != "cuda" && machine != "amdgpu" && machine != "bpf"; }
  bool is_loadable() const { return kind == Kind::library || kind == Kind::program; }
};

/// Reads either class and either byte order. Throws FormatError.
Elf read_elf(ByteSource& file);

}  // namespace tebuild::binary
