#include "tebuild/pipeline/scheduler.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <latch>
#include <thread>

namespace tebuild::pipeline {
namespace {

PlannedTarget row(const std::string& id, const Strings& needs = {}, const std::string& arch = "x86_64") {
  return {.target = {.id = id, .values = model::Tuple({{"arch", arch}}), .needs = needs}};
}

/// Rows whose id starts with "bad" fail.
std::vector<Outcome> run_rows(
    const std::vector<PlannedTarget>& targets, const BuildOptions& options,
    const std::function<void(const std::string&, const std::vector<Outcome>&)>& during = {}) {
  const auto build = [&](const PlannedTarget& planned, const std::vector<Outcome>& needs,
                         const Sharing& sharing) {
    sharing.rows_at_once({.cores = 2, .memory = 64ULL << 30});
    if (during) during(planned.target.id, needs);
    if (planned.target.id.starts_with("bad")) throw Error("broken");
    return Outcome{.target = planned.target, .result = Result::built};
  };
  return schedule(targets, options, {build, [](const PlannedTarget&, const Outcome&) {}});
}

Strings results_of(const std::vector<Outcome>& outcomes) {
  Strings results;
  for (const Outcome& outcome : outcomes) results.push_back(name_of(outcome.result));
  return results;
}

TEST(Scheduler, ARowGetsItsNeedsAndTheirsInOrder) {
  Strings given;
  run_rows({row("meta"), row("core", {"meta"}), row("other"), row("ext", {"core"})}, {},
           [&](const std::string& id, const std::vector<Outcome>& needs) {
             if (id != "ext") return;
             for (const Outcome& need : needs) given.push_back(need.target.id + " " + name_of(need.result));
           });
  EXPECT_EQ(given, (Strings{"meta built", "core built"}));
}

TEST(Scheduler, AFailureStopsTheRestUnlessToldToKeepGoing) {
  const std::vector<PlannedTarget> rows = {row("bad"), row("ext", {"bad"}), row("other")};
  EXPECT_EQ(results_of(run_rows(rows, {.parallel = 1})), (Strings{"failed", "not built", "not built"}));
  const std::vector<Outcome> outcomes = run_rows(rows, {.parallel = 1, .keep_going = true});
  EXPECT_EQ(results_of(outcomes), (Strings{"failed", "not built", "built"}));
  EXPECT_EQ(outcomes[1].message, "it needs bad");
}

TEST(Scheduler, RowsRunTogetherWhereTheEngineHasRoom) {
  std::latch both(2);
  const auto outcomes =
      run_rows({row("a"), row("b")}, {}, [&](const auto&, const auto&) { both.arrive_and_wait(); });
  EXPECT_EQ(exit_code_of(outcomes), ExitCode::ok);
}

TEST(Scheduler, EachEngineHasItsOwnSeats) {
  std::latch both(2);
  const BuildOptions options{.engines = {.remotes = {"aarch64=ssh://arm.invalid"}}, .parallel = 1};
  const auto outcomes = run_rows({row("a"), row("b", {}, "aarch64")}, options,
                                 [&](const auto&, const auto&) { both.arrive_and_wait(); });
  EXPECT_EQ(exit_code_of(outcomes), ExitCode::ok);
}

TEST(Scheduler, ManyRowsNeverHaveMoreThreadsThanSeats) {
  std::vector<PlannedTarget> rows;
  rows.reserve(200);
  for (int i = 0; i < 200; ++i) rows.push_back(row(std::to_string(i)));
  for (const int parallel : {3, 200}) {
    std::atomic<int> running = 0;
    const auto outcomes = run_rows(rows, {.parallel = parallel}, [&](const auto&, const auto&) {
      EXPECT_LE(++running, std::min(parallel, most_builds_at_once));
      std::this_thread::yield();
      --running;
    });
    EXPECT_EQ(results_of(outcomes), Strings(rows.size(), "built"));
  }
}

}  // namespace
}  // namespace tebuild::pipeline
