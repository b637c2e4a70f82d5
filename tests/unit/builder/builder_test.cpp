#include <gtest/gtest.h>

#include <random>
#include <sstream>

#include "tebuild/builder/budget.hpp"
#include "tebuild/builder/failure.hpp"
#include "tebuild/builder/host_settings.hpp"

namespace tebuild::builder {
namespace {

constexpr std::uint64_t gigabyte = 1'000'000'000;

TEST(Budget, ManyCoresUnderASmallLimitFitTheMemory) {
  const Budget budget = choose_budget({.cores = 96, .memory = 16 * gigabyte}, {}, 4, 1);
  EXPECT_EQ(budget.jobs * budget.nvcc_threads, 4);
}

TEST(Budget, ThreadsTakeUpCoresThatFewFilesLeaveIdle) {
  const Budget budget = choose_budget({.cores = 16, .memory = 64 * gigabyte}, {gigabyte, 2}, 4, 1);
  EXPECT_EQ(budget.jobs, 4);
  EXPECT_EQ(budget.nvcc_threads, 4);
}

TEST(Budget, NeverPassesCoresOrMemoryUnlessItIsOneCompiler) {
  std::mt19937 random(7);
  const auto up_to = [&](int most) { return std::uniform_int_distribution(1, most)(random); };
  for (int round = 0; round < 2000; ++round) {
    const Machine machine{up_to(128), up_to(256) * gigabyte};
    const History history{up_to(80) * gigabyte / 10, up_to(50)};
    const Budget budget = choose_budget(machine, history, up_to(6), rows_at_once(machine));
    const int compilers = budget.jobs * budget.nvcc_threads;
    ASSERT_GE(compilers, 1);
    ASSERT_LE(compilers, machine.cores);
    ASSERT_TRUE(compilers == 1 || compilers * history.peak_memory < machine.memory);
  }
}

LogReading reading_of(const std::string& log) {
  std::istringstream stream(log);
  return read_failed_log(stream);
}

TEST(FailedLog, TheFirstCompilerErrorWinsOverLaterAndVaguerOnes) {
  const LogReading reading = reading_of(
      "error: harmless probe\nIn file included from a.cu:1:\nk.cuh(7): error: no such type\n"
      "b.cpp:3:1: error: second\nRuntimeError: Error compiling objects\n");
  EXPECT_EQ(reading.cause, Cause::compiler);
  EXPECT_EQ(reading.headline, "k.cuh(7): error: no such type");
  EXPECT_TRUE(contains(reading.excerpt, "In file included from a.cu"));
}

TEST(FailedLog, TheMachinesFaultsWinOverTheErrorsThatTheyCause) {
  EXPECT_EQ(reading_of("a.c:1:1: error: x\nas: No space left on device\n").cause, Cause::disk);
  EXPECT_EQ(reading_of("g++: fatal error: Killed signal terminated program cc1plus\n").cause, Cause::memory);
}

TEST(FailedLog, WithNoKnownSignItShowsTheEnd) { EXPECT_EQ(reading_of("one\ntwo\n").excerpt, "one\ntwo\n"); }

TEST(Redact, HidesPasswordsInUrlsAndNothingElse) {
  EXPECT_EQ(redact("get https://u:p@ss@host/a@b, then http://host/x me@home"),
            "get https://***@host/a@b, then http://host/x me@home");
}

}  // namespace
}  // namespace tebuild::builder
