#include "tebuild/agent/failure.hpp"
#include "tebuild/agent/corrections.hpp"

#include <gtest/gtest.h>

#include <sstream>

#include "tebuild/agent/logged_process.hpp"
#include "tebuild/agent/tasks.hpp"

namespace tebuild::agent {
namespace {

template <typename Ending = FailureReport>
Failure failure_of(Activity activity, const std::string& output, const Ending& ending = {"it failed"}) {
  std::istringstream stream(output);
  return classify(activity, ending, stream);
}

std::string key_to_add(const std::string& line, const BuilderFacts& builder = {}) {
  return advice_among(corrections_in_log({Cause::build, line, ""}, builder));
}

TEST(Classify, TheFirstCompilerErrorWinsOverLaterAndVaguerOnes) {
  const Failure failure =
      failure_of(Activity::build,
                 "error: harmless probe\nIn file included from a.cu:1:\nk.cuh(7): error: no such type\n"
                 "b.cpp:3:1: error: second\nRuntimeError: Error compiling objects\n");
  EXPECT_EQ(failure.cause(), Cause::compiler);
  EXPECT_STREQ(failure.what(), "it failed: k.cuh(7): error: no such type");
  EXPECT_TRUE(contains(failure.excerpt, "In file included from a.cu"));
}

TEST(Classify, TheHeadlineIsTheExceptionThatEndedTheProgram) {
  const auto traceback = [](const std::string& last) {
    return "Traceback (most recent call last):\n  File \"setup.py\", line 1\n    x()\n" + last + "\n";
  };
  const std::string handling = "\nDuring handling of the above exception, another exception occurred:\n\n";
  const std::string child = "subprocess.CalledProcessError: exit status 1";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {traceback("KeyError: 'a'") + handling + traceback("ValueError: no version"), "ValueError: no version"},
      {traceback("KeyError: 'a'") + handling + traceback("demo.Unsupported: old"), "demo.Unsupported: old"},
      {traceback(child) + handling + traceback("RuntimeError: no git"), "RuntimeError: no git"},
      {traceback("ImportError: no a.so") + traceback("backend.FailedLiveProcessError: CMake"),
       "ImportError: no a.so"},
      {traceback("OSError: only printed") + traceback("ValueError: no version"), "ValueError: no version"},
      {traceback("KeyError: 'a'") + traceback(child) + handling + traceback("RuntimeError: ninja"),
       "KeyError: 'a'"}};
  for (const auto& [output, headline] : cases)
    EXPECT_EQ(failure_of(Activity::build, output).what(), "it failed: " + headline);
  const std::string needs_torch = traceback("ModuleNotFoundError: No module named 'torch'") + handling +
                                  traceback("RuntimeError: no torch");
  EXPECT_EQ(failure_of(Activity::build, needs_torch).remedy(), "give the row a `torch`");
}

TEST(KeyToAdd, OnlyAKeyThatThisKindOfWheelTakes) {
  using enum model::WheelKind;
  const char* no_torch = "ModuleNotFoundError: No module named 'torch'";
  for (const model::WheelKind kind : {core, pure, sdist})
    EXPECT_EQ(key_to_add(no_torch, {kind}), "add torch to `build_requires`");
  EXPECT_TRUE(contains(key_to_add("OSError: CUDA_HOME environment variable is not set", {sdist}), "`env`"));
}

TEST(KeyToAdd, WhatAnOldGlibcLacksLeadsToManylinux) {
  for (const char* line : {"a.c:1:2: error: 'SYS_pidfd_open' undeclared (first use in this function)",
                           "a.cpp:1:2: error: ‘__NR_io_uring_setup’ was not declared in this scope",
                           "a.cu(3): error: identifier \"gettid\" is undefined",
                           "a.c:1:10: fatal error: linux/io_uring.h: No such file or directory"}) {
    EXPECT_TRUE(contains(key_to_add(line, {.has_old_glibc = true}), "`manylinux: 2_35`")) << line;
    EXPECT_EQ(key_to_add(line), "");
  }
  EXPECT_EQ(key_to_add("a.c:1:2: error: 'mine' undeclared", {.has_old_glibc = true}), "");
}

TEST(Classify, ARequirementWhoseSdistDoesNotBuildIsNamed) {
  for (const std::string line :
       {"error: Failed to build `vec==6.0`", "  × Failed to download and build `vec==6.0`"}) {
    const Failure failure =
        failure_of(Activity::download, "+ uv pip install\n" + line + "\nCMake Error: no C compiler\n");
    EXPECT_EQ(failure.cause(), Cause::packages);
    EXPECT_EQ(failure.unbuilt_sdist, "vec==6.0");
    EXPECT_TRUE(contains(failure.what(), "vec==6.0 has no wheel"));
  }
  EXPECT_EQ(failure_of(Activity::download, "error: Failed to download `vec==6.0`\n").unbuilt_sdist, "");
}

TEST(Classify, CMakesErrorIsShownWithItsMessage) {
  const Failure failure =
      failure_of(Activity::build, "CMake Error at x.cmake:2 (message):\n  No Boost\n  here\n");
  EXPECT_TRUE(std::string(failure.what()).ends_with("CMake Error at x.cmake:2 (message): No Boost"))
      << failure.what();
}

TEST(Classify, AFailedBuildNamesTheKeyToAdd) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"k.cu:1:10: fatal error: cublas_v2.h: No such file or directory", "add cublas to `cuda_components`"},
      {"k.c:1:10: fatal error: nvtx3/nvToolsExt.h: No such file or directory",
       "add nvtx to `cuda_components`"},
      {"k.c:1:10: fatal error: png.h: No such file or directory", "add libpng to `libraries`"},
      {"k.c:1:10: fatal error: cuda_runtime.h: No such file or directory", "a `cuda`"},
      {"/usr/bin/ld: cannot find -lcusparseLt: No such file or directory",
       "add cusparselt to `cuda_components`"},
      {"CMake Error at CMakeLists.txt:9 (target_link_libraries):\n  Target \"a\" links to:\n\n    "
       "CUDA::cufft\n",
       "add cufft to `cuda_components`"},
      {"CMake Error at x.cmake:2 (message):\n  Could NOT find NCCL (missing: NCCL_LIBRARY)", "add nccl to"},
      {"meson.build:3:7: ERROR: Couldn't find requested CUDA module 'curand'", "add curand to"},
      {"  File \"cpp_extension.py\", line 2, in _get_cuda_arch_flags\n    arch_list[-1] += '+PTX'\n"
       "IndexError: list index out of range",
       "an `sm`"},
      {"nvcc fatal   : Unsupported gpu architecture 'compute_60'", "`force_gencode: true`"},
      {"ptxas a.ptx, line 2; error   : Instruction 'wgmma.fence' not supported on .target 'sm_100'",
       "from `sm`"},
      {"RuntimeError: Found no NVIDIA driver on your system.", "under `env`"},
      {"ModuleNotFoundError: No module named 'torch'", "a `torch`"},
      {"ModuleNotFoundError: No module named 'jax'", "`framework: jax`"},
      {"ModuleNotFoundError: No module named 'numpy'", "numpy to `build_requires`"},
      {"k.c:1:10: fatal error: mine.h: No such file or directory", "`tebuild shell`"},
      {"-- Could NOT find NCCL (missing: NCCL_LIBRARY)\nk.c:1:1: error: no such type", "`tebuild shell`"},
  };
  for (const auto& [output, fix] : cases)
    EXPECT_TRUE(contains(failure_of(Activity::build, output + "\n").remedy(), fix)) << output;
}

TEST(Classify, TheMachinesFaultsWinOverTheErrorsThatTheyCause) {
  EXPECT_EQ(failure_of(Activity::build, "a.c:1:1: error: x\nas: No space left on device\n").cause(),
            Cause::disk);
  EXPECT_EQ(
      failure_of(Activity::build, "g++: fatal error: Killed signal terminated program cc1plus\n").cause(),
      Cause::memory);
  EXPECT_EQ(failure_of(Activity::build, "a.c:1:1: error: x\n", FailureReport{.memory_kills = 1}).cause(),
            Cause::memory);
  EXPECT_EQ(failure_of(Activity::download, "", FailureReport{"No space left on device"}).cause(),
            Cause::disk);
}

TEST(Classify, WithNoKnownSymptomItShowsTheEndOfTheProjectsOutput) {
  EXPECT_EQ(failure_of(Activity::build, "+ gcc stub.c\none\n--> progress\ntwo\n").excerpt, "one\ntwo\n");
}

TEST(Classify, TheSameWordsMeanDifferentThingsInEachActivity) {
  const std::string output = "error: the request timed out\n";
  EXPECT_EQ(failure_of(Activity::download, output).cause(), Cause::network);
  EXPECT_EQ(failure_of(Activity::build, output).cause(), Cause::build);
  EXPECT_EQ(failure_of(Activity::test, output).cause(), Cause::test);
  EXPECT_EQ(failure_of(Activity::engine_command, output).cause(), Cause::engine);
}

TEST(Classify, OnlyTheLastClientOfADownloadCounts) {
  const Failure failure =
      failure_of(Activity::download, "+ uv a\nwarning: connection reset\n+ uv b\nNo solution found\n");
  EXPECT_EQ(failure.cause(), Cause::packages);
  EXPECT_EQ(failure.excerpt, "No solution found\n");
}

TEST(Classify, ALinkThatIsTooLargeNamesTheLimitAndTheFixes) {
  for (const char* line :
       {"a.cu:(.text+0x1c): relocation truncated to fit: R_X86_64_PC32 against `.bss'",
        "crtstuff.c:(.eh_frame+0x1c): relocation truncated to fit: R_AARCH64_PREL32 against `.text'",
        "ld: a.o: PC-relative offset overflow in PLT entry for `f'"}) {
    const Failure failure =
        failure_of(Activity::build, std::string(line) + "\ncollect2: error: ld returned 1 exit status\n");
    EXPECT_TRUE(contains(failure.what(), "2 GiB")) << line;
    EXPECT_TRUE(contains(failure.remedy(), "`sm`")) << line;
  }
}

TEST(Classify, AContainerThatEndsWithoutAReport) {
  EXPECT_EQ(failure_of(Activity::build, "", ContainerExit{.status = 137}).cause(), Cause::memory);
  EXPECT_EQ(failure_of(Activity::build, "", ContainerExit{.status = 125, .exists = false}).cause(),
            Cause::engine);
  EXPECT_EQ(failure_of(Activity::build, "", ContainerExit{.status = 1, .engine_answers = false}).cause(),
            Cause::engine);
}

TEST(RunByLine, OutputWithoutNewlinesComesWholeInBoundedPieces) {
  std::size_t total = 0;
  std::size_t largest = 0;
  run_by_line({"head", "--bytes=6000000", "/dev/zero"}, {}, {}, [&](std::string_view piece) {
    total += piece.size();
    largest = std::max(largest, piece.size());
  });
  EXPECT_EQ(total, 6'000'000U);
  EXPECT_LT(largest, 3'000'000U);
}

}  // namespace
}  // namespace tebuild::agent
