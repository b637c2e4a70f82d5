#include "tebuild/wheel/scan.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <future>
#include <numeric>

#include "tebuild/binary/ar.hpp"
#include "tebuild/binary/fatbin.hpp"
#include "tebuild/binary/unpacker.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/sys/signals.hpp"
#include "tebuild/wheel/libraries.hpp"
#include "tebuild/wheel/library_names.hpp"
#include "tebuild/wheel/mangling.hpp"

namespace tebuild::wheel {
namespace {

/// Each worker may hold some 25 MB, and may use a second core for a large member.
constexpr int most_workers = 4;
constexpr std::uint64_t bytes_of_a_non_binary = 1024;
constexpr std::uint64_t size_of_a_large_library = 16 << 20;
constexpr std::uint64_t bytes_with_symbols = 4 << 20;
constexpr std::uint64_t most_bytes_of_marks = 4 << 20;
constexpr std::uint16_t zip_bzip2 = 12, zip_lzma = 14;

class DamagedFatbin : public binary::FormatError {
  using FormatError::FormatError;
};

void add_evidence(std::vector<AbiEvidence>& evidence, std::string_view symbol, bool imported) {
  const std::optional<bool> cxx11 = cxx11_abi_of(symbol);
  if (!cxx11) return;
  const std::string_view owner = owner_of(symbol);
  // A statically linked libstdc++ has both ABIs, so its symbols say nothing.
  if (owner == "std" || owner.starts_with("__")) return;
  const bool from_framework = imported && framework_exporting(symbol) != nullptr;
  if (std::ranges::none_of(evidence, [&](const AbiEvidence& known) {
        return known.cxx11 == *cxx11 && known.from_framework == from_framework;
      })) {
    evidence.push_back({*cxx11, std::string(symbol), from_framework});
  }
}

std::vector<AbiEvidence> abi_evidence(const binary::Symbols& symbols) {
  std::vector<AbiEvidence> evidence;
  for (const binary::Import& import : symbols.imports) add_evidence(evidence, import.name, true);
  if (std::ranges::any_of(evidence, &AbiEvidence::from_framework)) {
    std::erase_if(evidence, [](const AbiEvidence& known) { return !known.from_framework; });
    return evidence;
  }
  for (const binary::Export& symbol : symbols.exports) add_evidence(evidence, symbol.name, false);
  return evidence;
}

template <typename Read>
void read_gpu_code(binary::ByteSource& file, const binary::Section& place, Read read) {
  try {
    binary::ByteRange section(file, place.offset, place.size, "the GPU code");
    read(section);
  } catch (const binary::FormatError& error) {
    throw DamagedFatbin(error.what());
  }
}

void add_fatbins(binary::ByteSource& file, const binary::Section& place, Binary& into) {
  read_gpu_code(file, place,
                [&](binary::ByteSource& section) { into.gpu.add(binary::read_fatbins(section)); });
}

void add_relocatable_code(binary::ByteSource& file, const binary::Elf& elf, Binary& into) {
  for (const binary::Section& place : elf.relocatable_fatbins) {
    const std::uint64_t links = binary::count_device_links(
        file.read(elf.fatbin_wrappers.offset, elf.fatbin_wrappers.size, "the table of fatbins"));
    read_gpu_code(file, place,
                  [&](binary::ByteSource& section) { binary::add_link_inputs(section, links, into.gpu); });
  }
}

/// Adds the machine and the GPU code of one ELF file, and leaves the rest in `elf`.
void add_elf(binary::ByteSource& file, binary::Elf& elf, Binary& into) {
  elf = binary::read_elf(file);
  if (elf.is_host_code()) into.machines.insert(elf.machine);
  if (elf.machine == "cuda") into.gpu.add(binary::read_cubin(file, elf));
  for (const binary::Section& place : elf.fatbins) add_fatbins(file, place, into);
  add_relocatable_code(file, elf, into);
  const binary::Section& marks = elf.rehearsal_marks;
  if (marks.size == 0) return;
  const std::string lines = file.read(marks.offset, std::min(marks.size, most_bytes_of_marks), "its marks");
  if (!into.rehearsed) into.rehearsed.emplace();
  into.rehearsed->add(binary::read_rehearsal_marks(lines, elf.kind == binary::Elf::Kind::object));
}

const char* format_of(binary::ByteSource& file) {
  return file.starts_with(binary::elf_magic)      ? "elf"
         : file.starts_with(binary::ar_magic)     ? "static-library"
         : file.starts_with(binary::fatbin_magic) ? "fatbin"
                                                  : nullptr;
}

void read_binary(binary::ByteSource& file, Binary& into) {
  if (into.format == "fatbin") {
    add_fatbins(file, {0, file.size()}, into);
  } else if (into.format == "static-library") {
    binary::for_each_in_ar(file, [&](binary::ByteSource& object) {
      binary::Elf elf;
      if (object.starts_with(binary::elf_magic)) add_elf(object, elf, into);
    });
  } else {
    add_elf(file, into.elf, into);
    into.abi = abi_evidence(into.elf.symbols);
    if (into.elf.machine == "cuda") into.format = "cubin";
  }
}

struct MemberResult {
  std::string hash;
  std::unique_ptr<Binary> binary;
  std::unique_ptr<NonBinary> non_binary;
  std::unique_ptr<Opener> opener;
  Diagnostics findings;
};

void describe(binary::ByteSource& file, Binary& into, Report& report) {
  const auto damaged = [&](const char* rule, const binary::FormatError& error) {
    into.unreadable = true;
    report.add(rule, fmt::format("{} is damaged: {}", into.path, error.what()), fetch_again);
  };
  try {
    read_binary(file, into);
  } catch (const DamagedFatbin& error) {
    damaged("bad-fatbin", error);
  } catch (const binary::FormatError& error) {
    damaged("bad-elf", error);
  }
  if (!into.unreadable && into.format == "elf" && into.elf.is_host_code() && !into.elf.has_sections) {
    into.unreadable = true;
    report.add("unreadable",
               into.path + " has no table of sections, so its symbols and GPU code were not read");
  }
}

bool is_large_plain_library(const binary::ZipMember& member, binary::ByteSource& file) {
  return member.size > size_of_a_large_library && base_name(member.name).starts_with("lib") &&
         !contains(file.read(0, bytes_with_symbols, "its start"), "PyInit_");
}

bool opens_libraries(std::string_view python_source) {
  constexpr std::array<std::string_view, 5> calls = {"CDLL", "LoadLibrary", "load_library", "dlopen",
                                                     "LD_LIBRARY_PATH"};
  return std::ranges::any_of(calls, [&](std::string_view call) {
    return memmem(python_source.data(), python_source.size(), call.data(), call.size()) != nullptr;
  });
}

/// The names in a binary's dynamic section are among its strings too, and are left out.
std::unique_ptr<Opener> opener_of(const std::string& path, LibraryNames names, const binary::Elf& elf) {
  auto opener = std::make_unique<Opener>(Opener{path});
  for (const auto& [name, count] : std::move(names).finish()) {
    if (count > (contains(elf.needed, name) || elf.soname == name ? 1U : 0U)) opener->names.push_back(name);
  }
  return opener;
}

void read_member(const Archive& archive, const binary::ZipMember& member, const ScanOptions& options,
                 MemberResult& result, Report& report) {
  binary::Unpacker unpacker(archive.zip(), member, sys::throw_if_interrupted);
  const char* format = format_of(unpacker);
  if (format == nullptr && (is_named_like_library(member.name) || member.name.ends_with(".cubin") ||
                            member.name.ends_with(".fatbin"))) {
    result.non_binary = std::make_unique<NonBinary>(
        NonBinary{member.name, unpacker.read(0, std::min(member.size, bytes_of_a_non_binary), "its start")});
  }
  if (format == nullptr && !options.hashes) return;
  if (options.only_modules && is_large_plain_library(member, unpacker)) return;

  binary::NotedSource file(unpacker);
  std::optional<Sha256> hash;
  if (options.hashes) hash.emplace();
  const bool is_python = format == nullptr && member.name.ends_with(".py");
  bool is_opener = false;
  LibraryNames names;
  unpacker.stream([&](std::string_view bytes) {
    if (hash) hash->update(bytes);
    is_opener = is_opener || (is_python && opens_libraries(bytes));
    if (hash && (is_opener || (format != nullptr && !file.is_in_container(bytes.size())))) names.note(bytes);
    if (format != nullptr) file.note(bytes);
  });
  if (hash) result.hash = record_hash(hash->finish());
  if (is_opener) result.opener = opener_of(member.name, names, {});
  if (format == nullptr) return;

  result.binary = std::make_unique<Binary>(Binary{member.name, format, member.size});
  describe(file, *result.binary, report);
  if (hash && result.binary->imports("dlopen"))
    result.opener = opener_of(member.name, names, result.binary->elf);
  result.binary->has_execute_bit = (member.attributes >> 16 & S_IXUSR) != 0;
  std::vector<binary::Export>& exports = result.binary->elf.symbols.exports;
  if (!options.exports) exports = std::vector<binary::Export>();
  std::ranges::sort(exports, {}, &binary::Export::name);
}

MemberResult scan_member(const Archive& archive, const binary::ZipMember& member,
                         const ScanOptions& options) {
  MemberResult result;
  Report report(archive.file());
  try {
    if (member.can_unpack()) {
      read_member(archive, member, options, result, report);
    } else {
      const bool pip_reads_it = member.method == zip_bzip2 || member.method == zip_lzma;
      report.add(pip_reads_it ? "unreadable" : "bad-zip",
                 fmt::format("{} is packed with zip method {}, {}", member.name, member.method,
                             pip_reads_it ? "and was not read" : "which pip cannot unpack"),
                 "pack it with deflate, which every installer reads");
    }
  } catch (const binary::FormatError& error) {
    report.add("bad-zip", member.name + ": " + error.what(), fetch_again);
  }
  result.findings = report.findings();
  return result;
}

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

/// The largest members are taken first, so that the workers finish together.
std::vector<MemberResult> scan_members(const Archive& archive, const ScanOptions& options) {
  const std::vector<binary::ZipMember>& members = archive.zip().members();
  std::vector<std::size_t> order(members.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t index) { return members[index].size; });

  std::vector<MemberResult> results(members.size());
  std::atomic<std::size_t> taken = 0;
  const auto work = [&] {
    for (std::size_t next = taken++; next < order.size(); next = taken++) {
      results[order[next]] = scan_member(archive, members[order[next]], options);
    }
  };
  std::vector<std::future<void>> others;
  for (int i = 1; i < std::min(usable_cores(), most_workers); ++i) {
    others.push_back(std::async(std::launch::async, work));
  }
  work();
  for (std::future<void>& other : others) other.get();
  return results;
}

}  // namespace

std::vector<std::pair<std::string, unsigned>> Binary::cuda_libraries() const {
  std::vector<std::pair<std::string, unsigned>> found;
  Strings names = elf.needed;
  names.push_back(elf.soname);
  for (const std::string& library : names) {
    if (!is_listed("libraries_with_cuda_major", without_hash(library))) continue;
    const std::string major = packaging::major_version(library.substr(library.find(".so.") + 4));
    if (packaging::is_number(major) && major.size() <= 2) found.emplace_back(library, std::stoi(major));
  }
  return found;
}

bool Binary::defines(std::string_view symbol, std::string_view version) const {
  const std::vector<binary::Export>& exports = elf.symbols.exports;
  for (auto one = std::ranges::lower_bound(exports, symbol, {}, &binary::Export::name);
       one != exports.end() && one->name == symbol; ++one) {
    if (version.empty() || one->version == binary::no_version ||
        elf.defined_versions[one->version] == version)
      return true;
  }
  return false;
}

bool Binary::imports(std::string_view symbol) const {
  return std::ranges::count(elf.symbols.imports, symbol, &binary::Import::name) > 0;
}

std::string_view Binary::export_like(std::string_view prefix) const {
  const auto found = std::ranges::lower_bound(elf.symbols.exports, prefix, {}, &binary::Export::name);
  return found != elf.symbols.exports.end() && found->name.starts_with(prefix) ? found->name : "";
}

const binary::VersionNeed* Binary::version_of(const binary::Import& import) const {
  return import.version == binary::no_version ? nullptr : &elf.versions[import.version];
}

binary::GpuCode Scan::gpu_code() const {
  binary::GpuCode code;
  for (const Binary& one : binaries) code.add(one.gpu);
  return code;
}

std::set<std::string> Scan::libraries() const {
  std::set<std::string> names;
  for (const Binary& one : binaries) {
    names.insert(base_name(one.path));
    if (!one.elf.soname.empty()) names.insert(one.elf.soname);
  }
  return names;
}

Scan scan_wheel(const Archive& archive, const ScanOptions& options) {
  Scan scan;
  for (MemberResult& result : scan_members(archive, options)) {
    scan.hashes.push_back(std::move(result.hash));
    if (result.binary) scan.binaries.push_back(std::move(*result.binary));
    if (result.non_binary) scan.non_binaries.push_back(std::move(*result.non_binary));
    if (result.opener) scan.openers.push_back(std::move(*result.opener));
    append(scan.findings, result.findings);
  }
  return scan;
}

std::string base_name(std::string_view member_path) {
  return std::string(member_path.substr(member_path.rfind('/') + 1));
}

bool is_named_like_library(std::string_view member_path) {
  const std::size_t suffix = member_path.rfind(".so.");
  return member_path.ends_with(".so") ||
         (suffix != std::string_view::npos && packaging::is_dotted_number(member_path.substr(suffix + 4)));
}

}  // namespace tebuild::wheel
