#include <gtest/gtest.h>

#include <random>

#include "tebuild/base/error.hpp"
#include "tebuild/packaging/wheel_name.hpp"
#include "tebuild/wheel/gpus.hpp"
#include "tebuild/wheel/libraries.hpp"
#include "tebuild/wheel/mangling.hpp"
#include "tebuild/wheel/metadata.hpp"
#include "tebuild/wheel/record.hpp"

namespace tebuild::wheel {
namespace {

TEST(WheelName, KeepsItsSpellingAndRefusesWhatIsNone) {
  const char* asset = "My.p-2.0+cu13torch2.11.0+cu130cxx11abiTRUE-1a-py2.py3-none-linux_x86_64.whl";
  const packaging::WheelName name = packaging::parse_wheel_name(asset);
  EXPECT_EQ(name, (packaging::WheelName{"My.p", "2.0+cu13torch2.11.0+cu130cxx11abiTRUE", "1a", "py2.py3",
                                        "none", "linux_x86_64"}));
  EXPECT_EQ(to_string(name), asset);
  for (const char* bad : {"", ".whl", "p-1-py3-none.whl", "p-1-py3-none-any.zip", "p-x-py3-none-any.whl",
                          "p-1-x-py3-none-any.whl", "p-1--py3-none-any.whl", "p-1-py3.-none-any.whl",
                          "../p-1-py3-none-any.whl", "p-1+a/b-py3-none-any.whl"}) {
    EXPECT_THROW(packaging::parse_wheel_name(bad), Error) << bad;
  }
}

TEST(WheelName, VersionsAreNormalisedAsPep440Says) {
  for (const auto& [spelled, normal] :
       std::vector<std::pair<const char*, const char*>>{{"V01.020", "1.20"},
                                                        {"1.0-ALPHA.2", "1.0a2"},
                                                        {"1.0c", "1.0rc0"},
                                                        {"1.0-3", "1.0.post3"},
                                                        {"2!1.0rev_4dev", "2!1.0.post4.dev0"},
                                                        {"0!1", "1"},
                                                        {"1+Cu_13-007", "1+cu.13.7"}}) {
    EXPECT_EQ(packaging::normalize_version(spelled), normal);
  }
  for (const char* bad : {"", "v", "1.", "1..2", "1.0x", "1+", "1+a+b", "1+a..b", "1.0dev1a1"}) {
    EXPECT_EQ(packaging::normalize_version(bad), std::nullopt) << bad;
  }
}

TEST(WheelName, ClaimsOfCuda) {
  const auto majors = [](const char* name, const char* version) {
    return packaging::claims_of({name, version}).cuda_majors;
  };
  using Majors = std::vector<unsigned>;
  EXPECT_EQ(majors("p_cu13", "1+cu130"), Majors{13});
  EXPECT_EQ(majors("p_cuda12x", "1+pt28cu118"), (Majors{12, 11}));
  EXPECT_EQ(majors("p", "1+cu92"), Majors{9});
  EXPECT_EQ(majors("pyicu72", "1+cpu.cu1"), Majors{});
}

TEST(Mangling, TheOldStringIsNotFoundInsideNames) {
  EXPECT_EQ(cxx11_abi_of("_ZN3c106detail14torchCheckFailEPKcS2_jRKSs"), false);
  EXPECT_EQ(cxx11_abi_of("_ZN3c105ErrorC2ENS_14SourceLocationESs"), false);
  EXPECT_EQ(cxx11_abi_of("_ZN2at1fILi64EEEvSs"), false);
  EXPECT_EQ(cxx11_abi_of("_ZNK2at6Tensor8toStringB5cxx11Ev"), true);
  EXPECT_EQ(cxx11_abi_of("_ZN3c106detail14torchCheckFailEPKcS2_jS2_"), std::nullopt);
  EXPECT_EQ(cxx11_abi_of("_ZN2at7useSsimERKSt6vectorIiE"), std::nullopt);
  EXPECT_EQ(cxx11_abi_of("_ZN2at1fERKS1_6RKSsse"), std::nullopt);
}

TEST(Mangling, Owners) {
  EXPECT_EQ(owner_of("_ZNK3c106IValue3getEv"), "c10");
  EXPECT_EQ(owner_of("_ZTVN5torch8autograd4NodeE"), "torch");
  EXPECT_EQ(owner_of("_ZNSt6vectorIiE5clearEv"), "std");
  EXPECT_EQ(owner_of("_Z8demo_addii"), "demo");
  EXPECT_EQ(owner_of("_Py_Dealloc"), "_Py");
}

TEST(Policy, CeilingsCompareNumbersAndKnowWhatTheyDoNotKnow) {
  using enum packaging::Ceiling::Verdict;
  const packaging::Ceiling x86("2_28", "x86_64");
  EXPECT_EQ(x86.judge("GLIBC_2.3.4"), allowed);
  EXPECT_EQ(x86.judge("GLIBC_2.29"), too_new);
  EXPECT_EQ(x86.judge("GLIBCXX_3.4.9"), allowed);
  EXPECT_EQ(x86.judge("CXXABI_FLOAT128"), allowed);
  EXPECT_EQ(x86.judge("GLIBC_PRIVATE"), too_new);
  EXPECT_EQ(x86.judge("GLIBC_ABI_DT_RELR"), too_new);
  EXPECT_EQ(packaging::Ceiling("2_36", "x86_64").judge("GLIBC_ABI_DT_RELR"), allowed);
  EXPECT_EQ(packaging::Ceiling("2_34", "x86_64").judge("GCC_11.0"), too_new);
  EXPECT_EQ(packaging::Ceiling("2_34", "aarch64").judge("GCC_11.0"), allowed);
  EXPECT_EQ(packaging::Ceiling("2_99", "x86_64").judge("GLIBC_2.99"), allowed);
  EXPECT_EQ(packaging::Ceiling("2_99", "x86_64").judge("GLIBCXX_3.4.99"), unknown);
  EXPECT_EQ(packaging::Ceiling("2_28", "s390x").judge("GLIBC_2.34"), too_new);
  EXPECT_EQ(packaging::Ceiling("2_28", "s390x").judge("GLIBCXX_3.4"), unknown);
}

TEST(Gpus, TheOldNumberOfThorIsNoBlackwell) {
  EXPECT_TRUE(runs_on(sass_for({101}), 110));
  EXPECT_FALSE(runs_on(sass_for({101}), 103));
  EXPECT_FALSE(runs_on(sass_for({100, 'f'}), 101));
}

TEST(Headers, OnlyTheNamedHeaderChanges) {
  const char* text = "License: a\r\n Name: b\r\nname: c\r\nTag: 1\r\n\r\nName: d";
  EXPECT_EQ(header_values(text, "Name"), Strings{"c"});
  EXPECT_EQ(with_header(text, "Name", {"e"}), "License: a\r\n Name: b\r\nName: e\r\nTag: 1\r\n\r\nName: d");
  EXPECT_EQ(with_header("A: 1", "B", {"2", "3"}), "A: 1\nB: 2\nB: 3\n");
  EXPECT_EQ(with_header("B: 1\nA: x\nb:2\nA: y\nB: 3\nC: z\n", "B", {"2", "4", "5"}),
            "A: x\nb:2\nA: y\nB: 4\nB: 5\nC: z\n");
}

TEST(Record, AnyPathSurvivesWritingAndReading) {
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    std::string path;
    for (unsigned left = random() % 8 + 1; left > 0; --left) path += "a,\"\n\r "[random() % 6];
    const Record read = parse_record(to_csv({{path, "h", "1"}, {"last", "", ""}}));
    ASSERT_EQ(read.size(), 2) << path;
    EXPECT_EQ(read[0].path, path);
  }
}

}  // namespace
}  // namespace tebuild::wheel
