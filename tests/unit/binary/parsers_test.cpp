#include <gtest/gtest.h>

#include <random>

#include "tebuild/binary/fatbin.hpp"
#include "tebuild/binary/unpacker.hpp"
#include "tebuild/sys/files.hpp"
#include "tebuild/sys/process.hpp"

namespace tebuild::binary {
namespace {

/// Runs a shell script in a new folder, and returns the file `output` that it leaves there.
std::string made_by(const std::string& script) {
  const sys::TemporaryFolder folder;
  const auto result = sys::run({{"sh", "-ec", "cd \"$0\"; " + script, folder.path()}});
  EXPECT_TRUE(result.ok()) << result.err;
  return sys::read_file(folder.path() / "output");
}

const std::string& two_fatbins() {
  static const std::string bytes = made_by(
      "echo '__global__ void k() {}' >k.cu; nvcc -fatbin -arch=sm_90 -compress-mode=size k.cu -o one; "
      "cat one one >output");
  return bytes;
}

class CountingSource : public MemorySource {
 public:
  using MemorySource::MemorySource;
  int fetches = 0;

 protected:
  std::string fetch(std::uint64_t offset, std::size_t count) override {
    ++fetches;
    return MemorySource::fetch(offset, count);
  }
};

TEST(ByteReader, ReadsBothByteOrdersAndNeverPassesItsEnd) {
  const std::string_view bytes = "\x01\x02\x03\xff";
  EXPECT_EQ(ByteReader(bytes, "it").u32(), 0xff030201);
  EXPECT_EQ(ByteReader(bytes, "it", Endian::big).u32(), 0x010203ff);
  EXPECT_THROW(ByteReader(bytes, "it").skip(1).u32(), FormatError);
  EXPECT_THROW(ByteReader(bytes, "it").skip(2).take(UINT64_MAX), FormatError);
  EXPECT_THROW(ByteReader(bytes, "it").seek(5), FormatError);
  EXPECT_THROW(ByteReader(bytes, "it").c_string(), FormatError);
  EXPECT_THROW(MemorySource(bytes).read(UINT64_MAX, 2, "it"), FormatError);
}

TEST(Elf, IsRefusedWhereverItIsCut) {
  const std::string library =
      made_by("echo 'int puts(char*); void f() { puts(0); }' | gcc -w -xc -shared -fPIC -s - -o output");
  MemorySource whole(library);
  EXPECT_EQ(read_elf(whole).needed, Strings{"libc.so.6"});
  for (std::size_t size = 0; size < library.size(); ++size) {
    MemorySource cut(std::string_view(library).substr(0, size));
    EXPECT_THROW(read_elf(cut), FormatError) << size;
  }
}

TEST(Elf, ReadsThirtyTwoBitsAndBigEndian) {
  const auto parse = [](const std::string& assembler, const std::string& linker) {
    const std::string library = made_by("printf '.globl x\\n.data\\nx: .dc.a y\\n' | " + assembler +
                                        " -o a.o; " + linker + " -shared -soname libx.so a.o -o output");
    MemorySource file(library);
    const Elf elf = read_elf(file);
    return join({elf.machine, elf.soname, std::string(elf.symbols.imports.at(0).name),
                 std::string(elf.symbols.exports.at(0).name)},
                " ");
  };
  EXPECT_EQ(parse("x86_64-linux-gnu-as --32", "x86_64-linux-gnu-ld -m elf_i386"), "i686 libx.so y x");
  EXPECT_EQ(parse("aarch64-linux-gnu-as -EB", "aarch64-linux-gnu-ld -EB"), "aarch64_be libx.so y x");
}

TEST(Fatbin, IsRefusedWhereverItIsCutExceptBetweenContainers) {
  const std::string_view bytes = two_fatbins();
  for (std::size_t size = 1; size < bytes.size(); ++size) {
    MemorySource cut(bytes.substr(0, size));
    if (size == bytes.size() / 2) {
      EXPECT_EQ(read_fatbins(cut).targets.size(), 2);
    } else {
      EXPECT_THROW(read_fatbins(cut), FormatError) << size;
    }
  }
}

TEST(Fatbin, NeedsNoSecondPassHoweverItsBytesArrived) {
  const std::string bytes = std::string(1000, 'x') + two_fatbins();
  for (std::size_t piece = 8; piece < 200; piece += 8) {
    CountingSource file(bytes);
    NotedSource noted(file);
    for (std::size_t at = 0; at < bytes.size(); at += piece)
      noted.note(std::string_view(bytes).substr(at, piece));
    ByteRange section(noted, 1000, two_fatbins().size(), "the section");
    EXPECT_EQ(read_fatbins(section).targets.at({GpuTarget::Kind::sass, 90}).count, 2);
    EXPECT_EQ(file.fetches, 1) << "only the first cubin is read, for its CUDA version; " << piece;
  }
}

TEST(Unpacker, ReadsAnyRangeInAnyOrder) {
  std::mt19937 random(1);
  std::string data = "ab";
  while (data.size() < 9'000'000) {  // literals, and repeats that reach back as far as deflate can
    for (int i = 0; i < 8; ++i) data += static_cast<char>(random());
    data +=
        data.substr(data.size() - 1 - random() % std::min<std::size_t>(data.size(), 32'000), random() % 200);
  }
  const sys::TemporaryFolder folder;
  sys::write_file(folder.path() / "data", data);
  for (const char* level : {"-0", "-1"}) {
    ASSERT_TRUE(sys::run({{"zip", "-qj", level, folder.path() / "a.zip", folder.path() / "data"}}).ok());
    const ZipArchive archive(folder.path() / "a.zip");
    Unpacker unpacker(archive, archive.members().at(0));
    const auto read_at_random = [&] {
      for (int i = 0; i < 40; ++i) {
        const std::size_t offset = random() % data.size();
        const std::size_t count = std::min<std::size_t>(random() % 600'000, data.size() - offset);
        ASSERT_TRUE(unpacker.read(offset, count, "a range") == data.substr(offset, count)) << offset;
      }
    };
    read_at_random();
    std::string streamed;
    unpacker.stream([&](std::string_view bytes) { streamed += bytes; });
    EXPECT_TRUE(streamed == data);
    read_at_random();
  }
}

}  // namespace
}  // namespace tebuild::binary
