#include "tebuild/environment/balance.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace tebuild::environment {
namespace {

CostRecord record_of(const std::vector<double>& seconds, int jobs = 1) {
  CostRecord record{.jobs = jobs};
  for (const double each : seconds)
    record.files.push_back({.name = std::to_string(record.files.size()), .seconds = each});
  return record;
}

TEST(Costs, TheLongestFilesAreSpreadFirst) {
  const CostRecord record = record_of({10, 10, 20, 20, 30, 90, 90});
  for (const Share& share : balance(record, 3)) EXPECT_EQ(seconds_to_compile(share, record), 90);
}

TEST(Costs, ListedFilesAreDealtEvenlyInAnyOrderOfArrival) {
  std::vector<agent::Compile> compiles(12);
  for (std::size_t i = 0; i < compiles.size(); ++i) {
    const char* compiler = i % 3 == 0 ? "nvcc" : "g++";
    compiles[i] = {.name = std::to_string(i), .source = compiler, .compiler = compiler, .size = i};
  }
  compiles.push_back(compiles.front());
  const CostRecord listed = listing_of(compiles);
  const CostRecord reversed = listing_of({compiles.rbegin(), compiles.rend()});
  const std::vector<Share> shares = balance(listed, 4);
  const auto name = [](const AssignedFile& file) { return file.cost->name; };
  for (std::size_t i = 0; i < shares.size(); ++i) {
    EXPECT_EQ(shares[i].size(), 3U);
    EXPECT_EQ(
        std::ranges::count(shares[i], "nvcc", [](const AssignedFile& file) { return file.cost->source; }), 1);
    EXPECT_TRUE(std::ranges::equal(shares[i], balance(reversed, 4)[i], {}, name, name));
  }
}

TEST(Costs, AFileThatReadThePrecompiledHeadersAsTextIsRecordedAsIfItHadThem) {
  const auto recorded = [](const std::vector<double>& pending) {
    std::vector<agent::Compile> compiles{{.name = "kernel", .seconds = 2}};
    for (const double each : {15, 20, 30})
      compiles.push_back({.name = std::to_string(each), .seconds = each, .precompiled = "ready"});
    for (const double each : pending)
      compiles.push_back({.name = "text" + std::to_string(each), .seconds = each, .precompiled = "pending"});
    return costs_of(compiles, 0, 1).total_seconds() - 67;
  };
  EXPECT_EQ(recorded({33, 40}), 15 + 22);
  EXPECT_EQ(recorded({90}), 70);
  EXPECT_EQ(recorded({10}), 10);
}

TEST(Costs, SmallFilesFillTheCoresThatLargeOnesLeaveNoMemoryFor) {
  CostRecord record = record_of({100, 100, 50, 50, 50, 50});
  for (FileCost& file : record.files) file.peak_memory = file.seconds == 100 ? 6 : 1;
  record.job = {.cores = 2, .memory = 8};
  EXPECT_NEAR(longest_job_seconds(record, 1), 200, 1);
}

TEST(Costs, FilesWithShortPeaksRunTogetherAndTakeTurnsAtThem) {
  CostRecord record = record_of({120, 120});
  record.job = {.cores = 2, .memory = 8};
  for (FileCost& file : record.files) file.peak_memory = 6;
  EXPECT_DOUBLE_EQ(longest_job_seconds(record, 1), 240);
  for (FileCost& file : record.files) file.memory_levels = {1, 1, 2, 6};
  EXPECT_DOUBLE_EQ(longest_job_seconds(record, 1), 120 + 25);
}

TEST(Costs, ThreadsShareTheCoresOnlyIfTheirMemoryIsKnown) {
  CostRecord record = record_of({320});
  record.files[0].gpu_targets = 3;
  record.job = {.cores = 4, .memory = 16};
  const Share twice(2, {record.files.data(), 3});
  EXPECT_DOUBLE_EQ(seconds_to_compile(twice, record), 2 * 120);
  record.files[0].peak_memory = 1;
  EXPECT_DOUBLE_EQ(seconds_to_compile(twice, record), 150 + 20);
}

TEST(Costs, SlicesAreFilledInTurnWhereEvenOnesWouldEndLater) {
  CostRecord record =
      record_of({900, 900, 900, 900, 900, 900, 480, 480, 480, 480, 480, 480, 400, 400, 400, 400});
  for (FileCost& file : record.files) {
    file.gpu_targets = 3;
    file.peak_memory = 1;
  }
  record.job = {.cores = 4, .memory = 16};
  const std::vector<Share> shares = balance(record, 7);
  EXPECT_EQ(std::ranges::count(shares, 2U, &Share::size), 6);
  EXPECT_EQ(std::ranges::count(shares, 4U, &Share::size), 1);
  EXPECT_LT(longest_job_seconds(record, 7), 440);
}

TEST(Costs, AFileThatWouldEndLastGetsTheThreadsThatMemoryAllows) {
  CostRecord record = record_of({6200, 100, 100, 100});
  record.files[0].gpu_targets = 6;
  record.files[0].peak_memory = 4;
  record.job = {.cores = 4, .memory = 16};
  EXPECT_EQ(balance(record, 2)[0][0].threads, 3);  // four would take two rounds as well
  EXPECT_DOUBLE_EQ(longest_job_seconds(record, 2), 2200);
  record.job.memory = 9;
  EXPECT_DOUBLE_EQ(longest_job_seconds(record, 2), 3200);
}

}  // namespace
}  // namespace tebuild::environment
