#include "tebuild/pipeline/log.hpp"

#include <gtest/gtest.h>

#include <thread>

#include "tebuild/base/text.hpp"
#include "tebuild/pipeline/console.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::pipeline {
namespace {

TEST(BuildLog, OutsideATerminalALongStepSaysHowFarItIs) {
  if (console().is_live()) GTEST_SKIP() << "stderr is a terminal";
  const sys::TemporaryFolder folder;
  testing::internal::CaptureStderr();
  std::string printed;
  {
    BuildLog log("core", folder.path() / "build.log", false, std::chrono::milliseconds(1));
    log.begin("build");
    log.expect(1000, 4);
    log.files_compiled(7, 20);
    log.output("[7/34] nvcc kernel.cu\n");
    for (int tries = 0; tries < 10'000 && !contains(printed, "[7/34]"); ++tries) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      const auto held = console().hold();
      printed = testing::internal::GetCapturedStderr();
      testing::internal::CaptureStderr();
    }
  }
  testing::internal::GetCapturedStderr();
  EXPECT_TRUE(contains(printed, "core: build, ")) << printed;
  EXPECT_TRUE(contains(printed, " so far, 7 file(s) compiled, about 4 min 05 s left: [7/34]\n")) << printed;
}

}  // namespace
}  // namespace tebuild::pipeline
