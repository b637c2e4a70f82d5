#include "tebuild/repair/linkage.hpp"

#include <gtest/gtest.h>

#include "tebuild/wheel/layout.hpp"

namespace tebuild::repair {
namespace {

using Kind = binary::Elf::Kind;

wheel::Binary elf_at(const std::string& path, const Strings& needed = {}, const Strings& rpath = {},
                     Kind kind = Kind::library) {
  return {.path = path,
          .format = "elf",
          .elf = {.machine = "x86_64", .kind = kind, .needed = needed, .rpath = rpath}};
}

/// Each command as "member: words".
Strings edits_of(const model::Shipping& shipping, const wheel::Scan& scan,
                 const model::Variables& of_needed_wheels = {}) {
  const model::Target target{.recipe =
                                 std::make_shared<const model::Recipe>(model::Recipe{.shipping = shipping})};
  Strings lines;
  const Row row{.target = target, .cuda = "13.0"};
  for (const auto& [member, commands] :
       binary_edits(row, model::Arch::x86_64, scan, of_needed_wheels).commands) {
    for (const Strings& command : commands) lines.push_back(member + ": " + join(command, " "));
  }
  return lines;
}

const model::Shipping from_pip{.cuda_runtime = model::CudaRuntime::pip};

TEST(BinaryEdits, AnRpathLosesTheBuildFolderAndGainsWhatItDoesNotReach) {
  const wheel::Binary module =
      elf_at("p/a.so", {"libown.so", "libnear.so", "libcudart.so.13", "libcublas.so.13", "libcore.so"},
             {"/build", "$ORIGIN"});
  const wheel::Scan scan{.binaries = {module, elf_at("p/libnear.so"),
                                      elf_at("p-1.data/data/lib/python3.12/site-packages/q/libown.so")}};
  EXPECT_EQ(edits_of(from_pip, scan, {{"libcore.so", wheel::installed_folder("core/libcore.so")}}),
            Strings{"p/a.so: patchelf --force-rpath --set-rpath "
                    "$ORIGIN:$ORIGIN/../q:$ORIGIN/../nvidia/cu13/lib:$ORIGIN/../core"});
  EXPECT_EQ(
      edits_of(from_pip, {.binaries = {elf_at("p-1.data/scripts/tool", {"libcudart.so.13"}, {"/build"})}}),
      Strings{"p-1.data/scripts/tool: patchelf --remove-rpath"});
}

TEST(BinaryEdits, AModuleLosesLibpythonEvenBesideAProgramThatKeepsIt) {
  const Strings libpython = {"libpython3.12.so.1.0"};
  wheel::Scan scan{.binaries = {elf_at("p/a.abi3.so", libpython), elf_at("p/libb.so", libpython)}};
  EXPECT_EQ(edits_of(from_pip, scan).size(), 2U);
  scan.binaries.push_back(elf_at("p/tool", libpython, {}, Kind::program));
  EXPECT_EQ(edits_of(from_pip, scan), Strings{"p/a.abi3.so: patchelf --remove-needed libpython3.12.so.1.0"});
  scan.binaries.push_back(elf_at("libs.data/data/lib/libpython3.12.so.1.0"));
  EXPECT_EQ(edits_of(from_pip, scan), Strings{});
}

TEST(BinaryEdits, OnlyWhatHasSymbolsOrDebugDataIsStripped) {
  wheel::Scan scan{
      .binaries = {elf_at("bare.so"), elf_at("full.so"), elf_at("foreign.so"), {"libs.a", "static-library"}}};
  scan.binaries[1].elf.has_symbol_table = scan.binaries[2].elf.has_symbol_table = true;
  scan.binaries[2].elf.machine = "aarch64";
  EXPECT_EQ(edits_of({.strip = true}, scan),
            (Strings{"full.so: strip --strip-unneeded",
                     "libs.a: strip --strip-debug --enable-deterministic-archives"}));
}

}  // namespace
}  // namespace tebuild::repair
