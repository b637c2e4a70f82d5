#include "tebuild/pipeline/run.hpp"

#include <gtest/gtest.h>
#include <zip.h>

#include "fakes.hpp"
#include "tebuild/base/log.hpp"
#include "tebuild/environment/parallelism.hpp"
#include "tebuild/pipeline/build_task.hpp"
#include "tebuild/pipeline/reuse.hpp"

namespace tebuild::pipeline {
namespace {

using agent::BuildRequest;
using agent::Cause;

class RunTest : public testing::Test {
 protected:
  RunTest() {
    log::set_level(log::Level::err);
    sys::write_file(folder.path() / "project/setup.py", "");
    describe("{}");
  }
  ~RunTest() override { log::set_level(log::Level::info); }

  void describe(const std::string& wheel, const std::string& row = "{python: '3.12', arch: x86_64}") {
    sys::write_file(file, "project: {name: tiny, source: project}\ntuples: [" + row +
                              "]\nwheels: {ext: " + wheel + "}\n");
  }

  template <typename Use>
  auto with_plan(const Use& use) {
    const matrix::ReleaseMatrix release = matrix::load_release(file);
    BuildContext run(options, {}, fakes::connect_to(world, options.engines));
    return use(plan_run(release, options, run.hosts), run);
  }

  Outcome build() {
    return with_plan([](const auto& targets, BuildContext& run) {
      return build_all(targets, run, [](const Outcome&) {}).at(0);
    });
  }

  std::vector<int> jobs_of_each_try() const {
    std::vector<int> jobs;
    for (const BuildRequest& request : world.requests<BuildRequest>()) jobs.push_back(request.jobs);
    return jobs;
  }

  sys::TemporaryFolder folder;
  fs::path file = folder.path() / "tebuild.yaml";
  BuildOptions options{.engines = {.cache = folder.path() / "cache"}, .out = folder.path() / "out"};
  fakes::World world;
};

TEST_F(RunTest, AfterAMemoryKillItTriesHalfTheCompilersDownToOne) {
  world.failures[BuildRequest::task].assign(5, {Cause::memory, "killed"});
  EXPECT_EQ(build().cause, "out of memory");
  EXPECT_EQ(jobs_of_each_try(), (std::vector{4, 2, 1}));
}

TEST_F(RunTest, OnlyARealBuildOfFewFilesGetsNvccThreads) {
  describe("{}", "{python: '3.12', arch: x86_64, cuda: '13.0', sm: '80;90'}");
  for (const bool is_rehearsal : {false, true}) {
    options.rehearse = is_rehearsal;
    with_plan([&](const auto& targets, BuildContext&) {
      environment::record_history(history_file(options.engines.cache, targets.at(0).plan), {.files = 1});
    });
    build();
    EXPECT_EQ(world.requests<BuildRequest>().back().nvcc_threads, is_rehearsal ? 1 : 2);
  }
}

TEST_F(RunTest, ACompilerErrorIsNotRetried) {
  world.failures[BuildRequest::task] = {{Cause::compiler, "broken"}};
  EXPECT_EQ(build().result, Result::failed);
  EXPECT_EQ(jobs_of_each_try().size(), 1U);
}

TEST_F(RunTest, WhatTheBackendAsksForIsInstalledOnce) {
  agent::Failure failure(Cause::build, "no six");
  failure.missing_requirements = {"six"};
  world.failures[BuildRequest::task].assign(3, failure);
  EXPECT_EQ(build().result, Result::failed);
  EXPECT_EQ(jobs_of_each_try().size(), 2U);
  const std::vector<agent::PartRequest> parts = world.requests<agent::InstallRequest>().back().parts;
  EXPECT_TRUE(std::ranges::any_of(parts, [](const auto& part) { return contains(part.specs, "six"); }));
}

TEST_F(RunTest, AnUnchangedTargetStartsNoTask) {
  EXPECT_EQ(build().result, Result::built);
  world.tasks.clear();
  EXPECT_EQ(build().result, Result::unchanged);
  EXPECT_TRUE(world.tasks.empty());
}

TEST_F(RunTest, NoCacheBuildsWhatIsUnchangedAndTellsTheAgent) {
  build();
  options.no_cache = true;
  EXPECT_EQ(build().result, Result::built);
  EXPECT_TRUE(world.requests<BuildRequest>().back().no_cache);
}

TEST_F(RunTest, ItSaysWhyItBuildsAgain) {
  describe("{env: {F: '{flavour}'}}", "{arch: x86_64}]\nderive: {flavour: debug}\nx-end: [1");
  EXPECT_EQ(build().rebuilt_because, "");
  describe("{env: {F: '{flavour}', G: 1}}", "{arch: x86_64}]\nderive: {flavour: fast}\nx-end: [1");
  EXPECT_EQ(build().rebuilt_because,
            "it was built with flavour=debug, but the release file asks for flavour=fast; `env.F` has "
            "changed; `env.G` is new");
  sys::write_file(folder.path() / "project/setup.py", "# edited");
  EXPECT_EQ(build().rebuilt_because, "the source has changed");
}

TEST_F(RunTest, AnExpectedVersionIsCheckedThoughNothingElseHasChanged) {
  build();
  options.expected_version = "2.0";
  EXPECT_EQ(build().message, "the finished file is version 1.0, not 2.0");
}

TEST_F(RunTest, ASliceDoesWithoutACoreThatNeedsAnother) {
  describe("{needs: [mid]}, base: {kind: core, package: b}, mid: {kind: core, package: m, needs: [base]}",
           "{python: '3.12', cuda: '13.0', arch: x86_64}");
  with_plan([](const std::vector<PlannedTarget>& targets, BuildContext& run) {
    BuildLog log = setup_log(run.hosts.cache().path());
    EXPECT_FALSE(
        reuse_needed(targets.at(1), {{.target = targets[0].target, .result = Result::skipped}}, run, log)
            .is_ready());
  });
}

TEST_F(RunTest, AnotherSpellingOfTheSameSettingsBuildsNothing) {
  describe("{env: {A: '{arch}'}}");
  build();
  describe("{env: {A: x86_64}}");
  EXPECT_EQ(build().result, Result::unchanged);
}

TEST_F(RunTest, ARowsOwnImageFillsInItsPlaceholders) {
  describe(
      "{asset: 'tiny-{version}+cu{cuda_major}torch{torch_minor}-py3-none-any.whl', env: {C: '{cuda}'}, "
      "precompile: ['cu{cuda_major}.h']}",
      "{image: 'nvcr.io/nvidia/pytorch:25.06-py3'}");
  world.survey = {.framework = {{"version", "2.8.0a0+nv25.06"}, {"cuda", "12.9"}, {"cxx11_abi", "true"}},
                  .cuda_home = "/usr/local/cuda",
                  .cuda = "12.9"};
  EXPECT_EQ(build().manifest.value().asset, "tiny-1.0+cu12torch2.8-py3-none-any.whl");
  const BuildRequest request = world.requests<BuildRequest>().at(0);
  EXPECT_EQ(request.env.at("C"), "12.9");
  EXPECT_EQ(request.settings.at("precompile").get<Strings>(), Strings{"cu12.h"});
}

TEST_F(RunTest, APlaceholderThatTheImageCannotFillIsRefusedBeforeTheBuild) {
  describe("{local_version: 'cu{cuda_major}'}", "{image: plain}");
  EXPECT_TRUE(contains(build().message, "`local_version` uses {cuda_major}"));
  EXPECT_TRUE(jobs_of_each_try().empty());
}

TEST_F(RunTest, TheGpuTestAsksTheRowsOwnEngine) {
  const fs::path wheel = folder.path() / "tiny-1.0-py3-none-any.whl";
  constexpr std::string_view metadata = "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n";
  zip_t* zip = zip_open(wheel.c_str(), ZIP_CREATE, nullptr);
  for (const char* name : {"tiny-1.0.dist-info/METADATA", "tiny-1.0.dist-info/WHEEL"})
    zip_file_add(zip, name, zip_source_buffer(zip, metadata.data(), metadata.size(), 0), 0);
  zip_close(zip);
  describe("{test: {gpu_command: [run-it]}}");
  const auto gpu_test = [&](const auto& targets, BuildContext& run) {
    std::string result;
    with_image(targets.at(0), {}, run, [&](Artifact artifact, const StepContext& context) {
      artifact.file = wheel;
      result = name_of(steps::gpu_test(std::move(artifact), context).manifest.checks.at(0).result);
    });
    return result;
  };
  world.url_with_gpu = "ssh://gpu.invalid";
  EXPECT_EQ(with_plan(gpu_test), "skipped");
  options.engines.remotes = {"x86_64=" + world.url_with_gpu};
  EXPECT_EQ(with_plan(gpu_test), "passed");
  EXPECT_EQ(world.requests<agent::TestRequest>().at(0).command, Strings{"run-it"});
}

}  // namespace
}  // namespace tebuild::pipeline
