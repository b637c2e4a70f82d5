#include "tebuild/repair/linkage.hpp"

#include <gtest/gtest.h>

namespace tebuild::repair {
namespace {

using Kind = binary::Elf::Kind;

wheel::Binary elf_at(const std::string& path, const Strings& needed = {}, Kind kind = Kind::library) {
  return {.path = path, .format = "elf", .elf = {.machine = "x86_64", .kind = kind, .needed = needed}};
}

model::Target target_with(const model::Shipping& shipping) {
  return {.recipe = std::make_shared<const model::Recipe>(model::Recipe{.shipping = shipping})};
}

/// One field of each binary that has it, as "member: words".
Strings edits_of(const wheel::Scan& scan, Strings agent::RepairedBinary::*field) {
  const model::Target target = target_with({.strip = true});
  Strings lines;
  for (const agent::RepairedBinary& one : binaries_to_repair({target}, model::Arch::x86_64, scan)) {
    if (!(one.*field).empty()) lines.push_back(one.member + ": " + join(one.*field, " "));
  }
  return lines;
}

TEST(RepairedBinaries, AModuleLosesLibpythonEvenBesideAProgramThatKeepsIt) {
  const Strings libpython = {"libpython3.12.so.1.0"};
  const auto needless = &agent::RepairedBinary::needless;
  wheel::Scan scan{.binaries = {elf_at("p/a.abi3.so", libpython), elf_at("p/libb.so", libpython)}};
  EXPECT_EQ(edits_of(scan, needless).size(), 2U);
  scan.binaries.push_back(elf_at("p/tool", libpython, Kind::program));
  EXPECT_EQ(edits_of(scan, needless), Strings{"p/a.abi3.so: libpython3.12.so.1.0"});
  scan.binaries.push_back(elf_at("libs.data/data/lib/libpython3.12.so.1.0"));
  EXPECT_EQ(edits_of(scan, needless), Strings{});
}

TEST(RepairedBinaries, OnlyWhatHasSymbolsOrDebugDataIsStripped) {
  wheel::Scan scan{
      .binaries = {elf_at("bare.so"), elf_at("full.so"), elf_at("foreign.so"), {"libs.a", "static-library"}}};
  scan.binaries[1].elf.has_symbol_table = scan.binaries[2].elf.has_symbol_table = true;
  scan.binaries[2].elf.machine = "aarch64";
  EXPECT_EQ(edits_of(scan, &agent::RepairedBinary::strip),
            (Strings{"full.so: --strip-unneeded", "libs.a: --strip-debug --enable-deterministic-archives"}));
}

TEST(LibraryPolicy, NeverBundlesTheDriverOrTheCRuntimeButMayBundleAProjectsZlib) {
  const model::Target target = target_with({.bundle = {true, {"libmpi*"}}});
  const agent::LibraryPolicy policy = library_policy({target}, {}, {});
  for (const char* soname :
       {"libmpi.so.40", "libcuda.so.1", "libc.so.6", "ld-linux-x86-64.so.2", "libstdc++.so.6"})
    EXPECT_TRUE(matches_any(policy.exclude, soname)) << soname;
  EXPECT_FALSE(matches_any(policy.exclude, "libz.so.1") || matches_any(policy.exclude, "libgomp.so.1"));
  EXPECT_TRUE(matches_any(policy.system, "libz.so.1"));
}

TEST(LibraryPolicy, TakesOpenMpFromTheFrameworkOfTheRowOrOfACoresUsers) {
  const model::Target target = target_with({.bundle = {true}});
  EXPECT_TRUE(library_policy({target}, {}, {}).from_framework.empty());
  const agent::LibraryPolicy extension =
      library_policy({.target = target, .framework_version = "2.11.0"}, {}, {});
  const agent::LibraryPolicy core = library_policy({.target = target, .framework_of_users = "torch"}, {}, {});
  EXPECT_EQ(extension.from_framework.at("libgomp.so.1"), extension.site_packages + "torch/lib");
  EXPECT_EQ(core.from_framework, extension.from_framework);
  EXPECT_TRUE(core.framework_is_optional && !extension.framework_is_optional);
}

}  // namespace
}  // namespace tebuild::repair
