#include "tebuild/pipeline/timings_page.hpp"

#include <gtest/gtest.h>

#include "tebuild/base/text.hpp"

namespace tebuild::pipeline {
namespace {

agent::Compile compiled(const std::string& source, double started, double seconds) {
  return {.name = source,
          .source = source,
          .compiler = "g++",
          .miss = "a.h changed",
          .started = started,
          .ended = started + seconds,
          .seconds = seconds,
          .peak_memory = 1'000'000'000,
          .headers = 2000};
}

std::string page_of(const std::vector<agent::Compile>& compiles) {
  return timings_page(
      {"row", {{"smoke_test_seconds", "3.00"}}, compiles, environment::costs_of(compiles, 10, 1)});
}

TEST(TimingsPage, ShowsOverlapsMissesAndSavings) {
  const std::string page =
      page_of({compiled("a.cpp", 0, 100), compiled("b.cpp", 0, 40), compiled("c.cpp", 40, 60)});
  EXPECT_EQ(page.size() - replace_all(page, "class=\"lane\"", "class=\"lane").size(), 2U);
  for (const char* part :
       {"left:40.000%;width:60.000%", "<td>2.0 GB</td>", "<td>smoke test</td><td>3.0 s</td>",
        "<td>a.h changed</td><td>3</td>", "<td>2</td><td>1 min 50 s</td><td>2 min 00 s</td><td>57%</td>",
        "saves at most 1 min 20 s"})
    EXPECT_TRUE(contains(page, part)) << part;
}

TEST(TimingsPage, AFileNameStaysText) {
  const std::string page = page_of({compiled("\"><img src=x>{id}.cpp", 0, 1)});
  EXPECT_FALSE(contains(page, "<img"));
  EXPECT_TRUE(contains(page, "&quot;&gt;&lt;img src=x&gt;{id}.cpp"));
}

TEST(TimingsPage, ABuildWithoutCompilesHasOneToo) { EXPECT_TRUE(contains(page_of({}), "compiled nothing")); }

}  // namespace
}  // namespace tebuild::pipeline
