#include "tebuild/packaging/version.hpp"

#include <gtest/gtest.h>

#include "tebuild/packaging/requirement.hpp"

namespace tebuild::packaging {
namespace {

TEST(Version, RisesInTheOrderOfPep440) {
  const Strings rising = {"not-a-version",
                          "0.9",
                          "1.dev0",
                          "1.0.dev456",
                          "1.0a1",
                          "1.0a2.dev456",
                          "1.0a2",
                          "1.0a10",
                          "1.0b1.dev456",
                          "1.0b1",
                          "1.0b1.post3.dev4",
                          "1.0b1.post3",
                          "1.0rc1",
                          "1.0",
                          "1.0+abc.5",
                          "1.0+abc.7",
                          "1.0+5",
                          "1.0+10",
                          "1.0.post0.dev1",
                          "1.0.post0",
                          "1.0.post12",
                          "1.0.15",
                          "1.10",
                          "99999999999999999999999",
                          "1!0.1"};
  for (std::size_t i = 0; i < rising.size(); ++i) {
    for (std::size_t j = 0; j < rising.size(); ++j)
      EXPECT_TRUE(compare_versions(rising[i], rising[j]) == (i <=> j)) << rising[i] << " and " << rising[j];
  }
  EXPECT_TRUE(parse_version("v2.16-RC1") == parse_version("2.16.0rc01"));
}

TEST(Requirement, HasItsParts) {
  const Requirement parsed =
      parse_requirement(" Cuda.Toolkit[NVCC, crt] (>=13, <14) ; os_name == 'posix'").value_or(Requirement());
  EXPECT_EQ(parsed.name, "cuda_toolkit");
  EXPECT_EQ(parsed.extras, (Strings{"nvcc", "crt"}));
  EXPECT_EQ(parsed.specifiers.size(), 2U);
  EXPECT_EQ(to_string(parsed.marker), R"(os_name == "posix")");
  EXPECT_EQ(parse_requirement("a @ file:///a;b.whl ; extra == 'x'").value_or(Requirement()).url,
            "file:///a;b.whl");
  for (const char* text : {"", "./a", "a[b", "a b", "git+https://example.invalid/a"})
    EXPECT_FALSE(parse_requirement(text)) << text;
}

TEST(Requirement, AllowsWhatPipWould) {
  const auto allows = [](const std::string& specifiers, const char* version) {
    return parse_requirement("a" + specifiers)
        .value_or(Requirement())
        .allows(parse_version(version).value_or(Version()));
  };
  EXPECT_TRUE(allows("==2.11.*", "2.11.0+cu130"));
  EXPECT_TRUE(allows("==2.11", "2.11.0+cu130"));
  EXPECT_TRUE(allows("==2.0.*", "2"));
  EXPECT_TRUE(allows("~=2.9", "2.11"));
  EXPECT_TRUE(allows("<=2.9,!=2.8.*", "2.9+cpu"));
  EXPECT_FALSE(allows("==2.1.*", "2.11"));
  EXPECT_FALSE(allows("==2.11+cpu", "2.11+cu130"));
  EXPECT_FALSE(allows("~=2.9.0", "2.11"));
  EXPECT_FALSE(allows("<2.9", "2.9rc1"));
  EXPECT_FALSE(allows(">2.9", "2.9.post1"));
  EXPECT_FALSE(parse_specifiers(">=2.9.*"));
  EXPECT_FALSE(parse_specifiers("~=2"));
  EXPECT_TRUE(parse_specifiers("!=2.9.*"));
}

}  // namespace
}  // namespace tebuild::packaging
