#include <sys/mman.h>
#include <unistd.h>

#include <optional>

#include "fuzz.hpp"
#include "tebuild/binary/ar.hpp"
#include "tebuild/binary/fatbin.hpp"
#include "tebuild/binary/kernels.hpp"
#include "tebuild/binary/unpacker.hpp"
#include "tebuild/packaging/wheel_name.hpp"
#include "tebuild/wheel/mangling.hpp"

namespace tebuild::fuzz {
namespace {

void read_object(binary::ByteSource& file) {
  const binary::Elf object = binary::read_elf(file);
  for (const binary::Export& symbol : object.symbols.exports) {
    wheel::owner_of(symbol.name);
    require(symbol.version == binary::no_version || symbol.version < object.defined_versions.size());
  }
  require(object.x86_level <= 4 && (object.largest_page & (object.largest_page - 1)) == 0);
  for (const binary::Import& import : object.symbols.imports) {
    require(import.version == binary::no_version || import.version < object.versions.size());
    wheel::owner_of(import.name);
    wheel::cxx11_abi_of(import.name);
  }
  if (object.machine == "cuda") binary::read_cubin(file, object);
  for (const binary::Section& place : object.fatbins) {
    binary::ByteRange section(file, place.offset, place.size, "the GPU code");
    binary::read_fatbins(section);
  }
  for (const binary::Section& place : object.relocatable_fatbins) {
    binary::ByteRange section(file, place.offset, place.size, "the GPU code");
    binary::GpuCode code{.objects = {{{}, 1}}};
    binary::add_link_inputs(section, 1, code);
  }
}

std::string summary_of(binary::ByteSource& containers) {
  std::string text;
  try {
    const binary::GpuCode code = binary::read_fatbins(containers);
    for (const auto& [targets, count] : code.objects) text += std::to_string(count) + " objects\n";
    for (const auto& [target, images] : code.targets) {
      text += to_string(target) + " " + std::to_string(images.bytes) + "\n";
    }
  } catch (const binary::FormatError& error) {
    text = error.what();
  }
  return text;
}

}  // namespace

void elf(std::string_view input) {
  binary::MemorySource file(input);
  if (!file.starts_with(binary::ar_magic)) return read_object(file);
  binary::for_each_in_ar(file, [](binary::ByteSource& object) {
    if (object.starts_with(binary::elf_magic)) read_object(object);
  });
}

/// However the bytes stream past, the notes must not change the answer.
void fatbin(std::string_view input) {
  binary::MemorySource plain(input);
  binary::NotedSource noted(plain);
  const std::size_t piece = input.size() % 97 + 1;
  for (std::size_t at = 0; at < input.size(); at += piece) noted.note(input.substr(at, piece));
  require(summary_of(noted) == summary_of(plain));
}

/// The input is a run of fatbins, or else one image.
void kernels(std::string_view input) {
  const auto read_image = [](std::string_view image, bool is_ptx, unsigned sm) {
    for (const binary::Kernel& kernel :
         is_ptx ? binary::kernels_in_ptx(image) : binary::kernels_in_cubin(image, sm))
      require(kernel.name.begin() >= image.begin() && kernel.name.end() <= image.end());
  };
  binary::MemorySource file(input);
  if (!file.starts_with(binary::fatbin_magic))
    return read_image(input, !file.starts_with(binary::elf_magic), 90);
  binary::for_each_image(file, [&](const binary::GpuImage& image) {
    read_image(binary::read_image_start(file, image, 1 << 20),
               image.target.kind == binary::GpuTarget::Kind::ptx, image.target.sm);
  });
}

void wheel_name(std::string_view input) {
  if (const std::optional<std::string> version = packaging::normalize_version(input)) {
    require(packaging::normalize_version(*version) == version);
  }
  const packaging::WheelName name = packaging::parse_wheel_name(input);
  require(to_string(name) == input && input.find('/') == std::string_view::npos);
  require(packaging::is_distribution_name(packaging::normalize_name(name.name)));
  packaging::claims_of(name);
}

void zip(std::string_view input) {
  static const int file = memfd_create("archive", 0);
  require(ftruncate(file, 0) == 0 &&
          pwrite(file, input.data(), input.size(), 0) == static_cast<ssize_t>(input.size()));
  const binary::ZipArchive archive("/proc/self/fd/" + std::to_string(file));
  for (const binary::ZipMember& member : archive.members()) {
    binary::Unpacker unpacker(archive, member);
    std::string all;
    unpacker.stream([&](std::string_view bytes) { all += bytes; });
    require(unpacker.read(0, member.size, "the member") == all);
  }
}

}  // namespace tebuild::fuzz
