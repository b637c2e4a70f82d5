#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tebuild/binary/fatbin.hpp"
#include "tebuild/wheel/archive.hpp"

namespace tebuild::wheel {

struct AbiEvidence {
  bool cxx11 = false;
  std::string symbol;
  bool from_framework = false;  // else from the binary's own interface, which proves less
};

/// A member that holds machine code.
struct Binary {
  std::string path;
  std::string format;  // "elf", "static-library", "cubin" or "fatbin"
  std::uint64_t size = 0;
  std::set<std::string> machines;  // of its CPU code; a static library may mix them
  binary::Elf elf;
  binary::GpuCode gpu;
  std::optional<binary::GpuCode> rehearsed;  // what nvcc was asked for, if a rehearsal compiled any of it
  std::vector<AbiEvidence> abi;              // at most one of each kind
  bool unreadable = false;                   // some or all of it could not be read
  bool has_execute_bit = false;

  bool is_library() const { return elf.kind == binary::Elf::Kind::library; }
  bool is_program() const { return elf.kind == binary::Elf::Kind::program; }
  /// The libraries that it needs, or is, whose version is CUDA's major, with that major.
  std::vector<std::pair<std::string, unsigned>> cuda_libraries() const;
  /// Whether it exports `symbol`, in `version` if both name one.
  bool defines(std::string_view symbol, std::string_view version = {}) const;
  bool imports(std::string_view symbol) const;
  /// The first of its exports that starts with `prefix`, or "".
  std::string_view export_like(std::string_view prefix) const;
  /// The version that an import asks for, or null if it has none.
  const binary::VersionNeed* version_of(const binary::Import& import) const;
};

/// A member that is named like a library or a cubin, and is in no format that was read.
struct NonBinary {
  std::string path;
  std::string start;  // its first bytes
};

/// A member that can open libraries while it runs: a binary that imports dlopen, or Python source that uses
/// ctypes.
struct Opener {
  std::string path;
  Strings names;  // those of NVIDIA's libraries among its strings; see LibraryNames
};

/// What one pass over a wheel's members finds.
struct Scan {
  Strings hashes;  // as in RECORD, for each member; "" where it was not or could not be read
  std::vector<Binary> binaries;
  std::vector<NonBinary> non_binaries;
  std::vector<Opener> openers;  // only with ScanOptions::hashes
  Diagnostics findings;         // about what was damaged or could not be read

  binary::GpuCode gpu_code() const;
  /// The names under which the loader can find its libraries.
  std::set<std::string> libraries() const;
};

struct ScanOptions {
  bool hashes = false;   // unpack every member, and not only the binaries
  bool exports = false;  // keep the binaries' exports, in sorted order
  /// Pass over a large `lib*` whose first megabytes, where linkers put its symbols, show no Python module.
  bool only_modules = false;
};

/// Unpacks each member once, on several cores, and writes nothing to disk.
Scan scan_wheel(const Archive& archive, const ScanOptions& options);

std::string base_name(std::string_view member_path);
/// Whether the path ends in `.so`, or in that and a version.
bool is_named_like_library(std::string_view member_path);

}  // namespace tebuild::wheel
