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
  bool from_torch = false;  // else from the binary's own interface, which proves less
};

/// A member that holds machine code.
struct Binary {
  std::string path;
  std::string format;  // "elf", "static-library", "cubin" or "fatbin"
  std::uint64_t size = 0;
  std::set<std::string> machines;  // of its CPU code; a static library may mix them
  binary::Elf elf;
  binary::GpuCode gpu;
  std::vector<AbiEvidence> abi;  // at most one of each kind
  bool unreadable = false;       // in part, at least

  /// The libraries that it needs, or is, whose version is CUDA's major, with that major.
  std::vector<std::pair<std::string, unsigned>> cuda_libraries() const;
  /// Whether it is a library with kernels, none of which a GPU of this SM can run.
  bool lacks_code_for(unsigned sm) const;
};

/// What one pass over a wheel's members finds.
struct Contents {
  Strings hashes;  // as in RECORD, for each member; "" where it was not or could not be read
  std::vector<Binary> binaries;
  Diagnostics findings;  // about what was damaged or could not be read

  binary::GpuCode gpu_code() const;
  /// The names under which the loader can find its libraries.
  std::set<std::string> libraries() const;
};

struct ScanOptions {
  bool hashes = false;   // unpack every member, and not only the binaries
  bool symbols = false;  // keep the binaries' imports, and their exports in sorted order
};

/// Unpacks each member once, on several cores, and writes nothing to disk.
Contents scan(const Archive& archive, const ScanOptions& options);

std::string base_name(std::string_view member_path);

}  // namespace tebuild::wheel
