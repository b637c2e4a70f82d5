#include "tebuild/environment/build_host.hpp"

#include <gtest/gtest.h>

#include "../pipeline/fakes.hpp"

namespace tebuild::environment {
namespace {

class GiveWheelsTest : public testing::Test {
 protected:
  GiveWheelsTest() { world.machine.reads_cache_folder = true; }

  /// The sources of the mounts and copies, after the wheels were given in this order.
  Strings give(const std::vector<fs::path>& wheels) {
    const auto host = fakes::connect_to(world, options)("");
    agent::Sandbox sandbox;
    host->give_wheels(wheels, sandbox, log);
    Strings given;
    for (const container::Mount& mount : sandbox.container.mounts)
      given.push_back((mount.writable ? "writable " : "mounted ") + mount.source);
    for (const auto& [name, file] : sandbox.files) given.push_back("copied " + file.string());
    return given;
  }

  sys::TemporaryFolder folder;
  EngineOptions options{.cache = folder.path() / "cache"};
  std::string inside = folder.path() / "cache/fetched/core.whl";
  std::string outside = folder.path() / "cache-other/core.whl";
  fakes::World world;
  fakes::Log log;
};

TEST_F(GiveWheelsTest, OnlyAWheelInTheCacheFolderIsMounted) {
  EXPECT_EQ(give({inside}), Strings{"mounted " + inside});
  EXPECT_EQ(give({outside}), Strings{"copied " + outside});
  const std::string through_the_cache = folder.path() / "cache/../core.whl";
  EXPECT_EQ(give({through_the_cache}), Strings{"copied " + through_the_cache});
}

TEST_F(GiveWheelsTest, AnEngineThatSeesOnlyTheCompilerCacheGetsACopy) {
  world.machine.reads_cache_folder = false;
  EXPECT_EQ(give({inside}), Strings{"copied " + inside});
}

TEST_F(GiveWheelsTest, OfWheelsWithOneNameTheLastIsGiven) {
  EXPECT_EQ(give({inside, outside}), Strings{"copied " + outside});
  EXPECT_EQ(give({outside, inside, inside}), Strings{"mounted " + inside});
}

}  // namespace
}  // namespace tebuild::environment
