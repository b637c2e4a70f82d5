#include "tebuild/environment/fetch.hpp"

#include <gtest/gtest.h>

#include <cstdlib>

#include "../pipeline/fakes.hpp"

namespace tebuild::environment {
namespace {

class FetchTest : public testing::Test {
 protected:
  std::string sdist(const std::string& requirement, bool ignore_cache = false) {
    return sys::read_file(
        fetch_sdist({.requirement = requirement, .ignore_cache = ignore_cache}, hosts, log));
  }

  sys::TemporaryFolder folder;
  EngineOptions options{.cache = folder.path()};
  fakes::World world;
  fakes::Log log;
  HostPool hosts{options, {}, {}, fakes::connect_to(world, options, model::Arch::aarch64)};
};

TEST_F(FetchTest, OnlyAnExactVersionIsKept) {
  EXPECT_EQ(sdist("tiny==1.0"), sdist("tiny==1.0"));
  EXPECT_NE(sdist("tiny==1.*"), sdist("tiny==1.*"));
}

TEST_F(FetchTest, IgnoringTheCacheFetchesAgainAndReplacesWhatWasKept) {
  const std::string first = sdist("tiny==1.0");
  const std::string second = sdist("tiny==1.0", true);
  EXPECT_NE(first, second);
  EXPECT_EQ(sdist("tiny==1.0"), second);
}

TEST_F(FetchTest, TheIndexIsPartOfTheKeyButItsPasswordIsNot) {
  const auto from = [&](const char* index) {
    setenv("UV_EXTRA_INDEX_URL", index, 1);
    std::string text = sdist("tiny==1.0");
    unsetenv("UV_EXTRA_INDEX_URL");
    return text;
  };
  const std::string staged = from("https://user:one@staging.invalid");
  EXPECT_NE(from("https://real.invalid"), staged);
  EXPECT_EQ(from("https://user:two@staging.invalid"), staged);
}

TEST_F(FetchTest, AWheelIsForTheRowsPythonAndWithoutAnArchForTheEngines) {
  fetch_wheel({"tiny==1.0"}, "3.13t", hosts, log);
  const agent::FetchWheelRequest request = world.requests<agent::FetchWheelRequest>().at(0);
  EXPECT_EQ(request.python_version, "3.13");
  EXPECT_EQ(request.abi, "cp313t");
  EXPECT_TRUE(contains(request.platforms, "manylinux_2_28_aarch64"));
}

TEST_F(FetchTest, OnlyANetworkErrorIsRetriedAndOnlyTwice) {
  const agent::Failure broken(agent::Cause::network, "broken");
  auto& failures = world.failures[agent::FetchSdistRequest::task];
  failures = {broken, broken};
  EXPECT_NO_THROW(sdist("tiny==1"));
  failures = {broken, broken, broken};
  EXPECT_THROW(sdist("tiny==2"), agent::Failure);
  failures = {{agent::Cause::packages, "missing"}};
  EXPECT_THROW(sdist("tiny==3"), agent::Failure);
  EXPECT_EQ(world.tasks.size(), 7U);
}

}  // namespace
}  // namespace tebuild::environment
