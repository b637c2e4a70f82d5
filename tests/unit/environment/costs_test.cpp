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
  std::vector<double> totals;
  for (const FileCosts& share : balance(record_of({10, 10, 20, 20, 30, 90, 90}).files, 3))
    totals.push_back(CostRecord{.files = share}.total_seconds());
  EXPECT_EQ(totals, (std::vector<double>{90, 90, 90}));
}

TEST(Costs, WithoutThemFilesAreDealtEvenlyInAnyOrderOfArrival) {
  std::vector<agent::Compile> compiles(12);
  for (std::size_t i = 0; i < compiles.size(); ++i) {
    const char* compiler = i % 3 == 0 ? "nvcc" : "g++";
    compiles[i] = {.name = std::to_string(i), .source = compiler, .compiler = compiler};
  }
  compiles.push_back(compiles.front());
  const std::vector<FileCosts> shares = deal(compiles, 4);
  const std::vector<FileCosts> reversed = deal({compiles.rbegin(), compiles.rend()}, 4);
  for (std::size_t i = 0; i < shares.size(); ++i) {
    EXPECT_EQ(shares[i].size(), 3U);
    EXPECT_EQ(std::ranges::count(shares[i], "nvcc", &FileCost::source), 1);
    EXPECT_TRUE(std::ranges::equal(shares[i], reversed[i], {}, &FileCost::name, &FileCost::name));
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

TEST(Costs, AutoAimsAtTwentyMinutesOrTheLongestFile) {
  const model::Recipe automatic{.slices = {"auto"}};
  EXPECT_EQ(slice_count(automatic, {}), 8);
  EXPECT_EQ(slice_count(automatic, record_of({60, 60})), 1);
  EXPECT_EQ(slice_count(automatic, record_of(std::vector<double>(100, 600), 4)), 13);
  EXPECT_EQ(slice_count(automatic, record_of({7200, 3600, 3600})), 2);
  EXPECT_EQ(slice_count({.slices = {"5", 5}}, {}), 5);
  EXPECT_EQ(slice_count({}, {}), 1);
}

}  // namespace
}  // namespace tebuild::environment
