#include <elf.h>

#include <algorithm>
#include <array>
#include <map>

#include "tebuild/binary/byte_reader.hpp"
#include "tebuild/binary/kernels.hpp"

// NVIDIA does not document the instructions. Their numbers were observed, and compared with nvdisasm.
//
//     instruction  16 bytes from sm_70 on: bits 0-8 the operation, 12-15 the predicate, which is 7 for
//     "always" call graph   pairs of u32, the symbols of a caller and a callee; negative callees divide its
//     parts

namespace tebuild::binary {
namespace {

constexpr std::uint8_t symbol_is_kernel = 0x10;
constexpr std::uint32_t section_call_graph = 0x70000001, start_of_direct_calls = 0xFFFFFFFF;
constexpr unsigned first_sm_with_wide_instructions = 70;
constexpr std::uint64_t instruction_size = 16, most_hollow_instructions = 256;
constexpr std::uint16_t op_call = 0x143, op_exit = 0x14D, op_trap = 0x15C;
/// MOV, CS2R, IADD3, IMAD, HFMA2, IADD, VIADD, UMOV, UIADD3, ULDC, NOP, LEPC, LDC, STL and LDCU: what sets up
/// a call. Each changes only registers or the thread's own stack.
constexpr std::array<std::uint16_t, 15> ops_without_effect = {
    0x002, 0x005, 0x010, 0x024, 0x031, 0x035, 0x036, 0x082, 0x090, 0x0B9, 0x118, 0x14E, 0x182, 0x187, 0x1AC};

class CubinParser {
 public:
  explicit CubinParser(std::string_view cubin) : cubin_(cubin) {
    ByteReader header(cubin, "a cubin");
    if (header.take(5) != "\177ELF\2") throw FormatError("a cubin is not a 64-bit ELF file");
    table_ = header.seek(offsetof(Elf64_Ehdr, e_shoff)).u64();
    count_ = header.seek(offsetof(Elf64_Ehdr, e_shnum)).u16();
    if (count_ == 0 && table_ != 0) count_ = section_header(0).skip(offsetof(Elf64_Shdr, sh_size)).u64();
    for (std::uint64_t index = 0; index < count_; ++index) {
      const std::uint32_t type = section_header(index).skip(offsetof(Elf64_Shdr, sh_type)).u32();
      if (type == section_call_graph) call_graph_ = section(index);
      if (type != SHT_SYMTAB) continue;
      symbols_ = section(index);
      names_ = section(section_header(index).skip(offsetof(Elf64_Shdr, sh_link)).u32());
    }
  }

  std::vector<Kernel> kernels(bool can_read_code) && {
    if (can_read_code) read_calls();
    std::vector<Kernel> found;
    for (std::uint32_t index = 0; index < symbols_.size() / sizeof(Elf64_Sym); ++index) {
      ByteReader entry = symbol(index);
      const bool is_function = ELF64_ST_TYPE(entry.skip(4).u8()) == STT_FUNC;
      const bool is_kernel = (entry.u8() & symbol_is_kernel) != 0;
      const std::uint16_t text = entry.u16();
      if (!is_function || !is_kernel || text == SHN_UNDEF) continue;
      found.push_back(
          {name_of(index), can_read_code && text < SHN_LORESERVE && is_hollow(section(text), calls_[index])});
    }
    return found;
  }

 private:
  struct Calls {
    bool asserts = false;
    bool prints = false;
    bool others = false;
  };

  ByteReader section_header(std::uint64_t index) const {
    ByteReader table(cubin_, "a cubin's table of sections");
    return {table.seek(table_).skip(index * sizeof(Elf64_Shdr)).take(sizeof(Elf64_Shdr)), "a section"};
  }

  std::string_view section(std::uint64_t index) const {
    ByteReader header = section_header(index);
    const std::uint64_t offset = header.skip(offsetof(Elf64_Shdr, sh_offset)).u64();
    return ByteReader(cubin_, "a cubin's section").seek(offset).take(header.u64());
  }

  ByteReader symbol(std::uint32_t index) const {
    return ByteReader(symbols_, "a cubin's table of symbols").seek(index * sizeof(Elf64_Sym));
  }

  /// Names may share their bytes, but not so often that a small cubin takes long to read.
  std::string_view name_of(std::uint32_t index) {
    const std::string_view name =
        ByteReader(names_, "a cubin's table of names").seek(symbol(index).u32()).c_string();
    name_bytes_ += name.size();
    if (name_bytes_ > 8 * names_.size() + (1 << 16)) throw FormatError("the names in a cubin overlap");
    return name;
  }

  void read_calls() {
    std::map<std::uint32_t, std::string_view> callees;
    bool is_direct = false;
    for (ByteReader pairs(call_graph_, "a cubin's call graph"); pairs.left() >= 8;) {
      const std::uint32_t caller = pairs.u32();
      const std::uint32_t callee = pairs.u32();
      if (caller == 0) is_direct = callee == start_of_direct_calls;
      if (caller == 0 || !is_direct) continue;
      if (!callees.contains(callee)) callees[callee] = name_of(callee);
      Calls& calls = calls_[caller];
      (callees[callee] == "__assertfail" ? calls.asserts
       : callees[callee] == "vprintf"    ? calls.prints
                                         : calls.others) = true;
    }
  }

  static bool is_hollow(std::string_view text, const Calls& calls) {
    if (calls.others) return false;
    ByteReader code(text.substr(0, most_hollow_instructions * instruction_size), "a kernel");
    while (code.left() >= instruction_size) {
      const std::uint16_t bits = code.u16();
      code.skip(instruction_size - 2);
      const std::uint16_t op = bits & 0x1FF;
      if (op == op_trap || op == op_exit)
        return bits >> 12 == 7 && (op == op_trap || calls.asserts || !calls.prints);
      if (op == op_call ? !calls.asserts && !calls.prints : std::ranges::count(ops_without_effect, op) == 0)
        break;
    }
    return false;
  }

  std::string_view cubin_, symbols_, names_, call_graph_;
  std::uint64_t table_ = 0, count_ = 0, name_bytes_ = 0;
  std::map<std::uint32_t, Calls> calls_;  // by the caller's symbol
};

}  // namespace

std::vector<Kernel> kernels_in_cubin(std::string_view cubin, unsigned sm) {
  return CubinParser(cubin).kernels(sm >= first_sm_with_wide_instructions);
}

}  // namespace tebuild::binary
