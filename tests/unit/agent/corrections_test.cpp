#include "tebuild/agent/corrections.hpp"

#include <gtest/gtest.h>

#include "tebuild/agent/tasks/observations.hpp"

namespace tebuild::agent {
namespace {

const BuilderFacts two_gpus{.sm = {{80}, {90}}};
const Symptoms no_kernels{Cause::check, "sm_80 is missing: there is no GPU code at all", ""};
const Symptoms other_gpus{Cause::check, "sm_80 is missing", "a.whl: error: sm_80 is missing [sm-missing]"};

/// Each as "KEY NAME=VALUE", without those that only stand for a setting.
Strings changes_after(const Symptoms& symptoms, const Observations& observed) {
  Strings changes;
  for (const Correction& one : corrections_for(symptoms, observed, two_gpus)) {
    if (one.key != "switches" && !one.key.empty())
      changes.push_back(one.key + " " + one.name + "=" + one.value);
  }
  return changes;
}

TEST(Corrections, ASwitchGetsTheValueThatTheProjectExpects) {
  const std::vector<std::pair<BuildSetting, std::string>> cases = {
      {{"variable", "FORCE_CUDA", "0", {"1"}}, "env FORCE_CUDA=1"},
      {{"variable", "P_WITH_CUDA", "no", {"yes", "y"}}, "env P_WITH_CUDA=yes"},
      {{"variable", "P_WITH_CUDA", "1", {"TRUE"}}, "env P_WITH_CUDA=TRUE"},
      {{"variable", "BUILD_CUDA_EXT", "FALSE"}, "env BUILD_CUDA_EXT=TRUE"},
      {{"variable", "P_NO_CUDA", "1"}, "env P_NO_CUDA=0"},
      {{"variable", "P_DEVICE", "cpu", {"cpu", "cuda"}}, "env P_DEVICE=cuda"},
      {{"cmake", "P_CUDA", "OFF"}, "env CMAKE_ARGS=-DP_CUDA=ON"},
      {{"cmake", "BACKEND", "CPU", {}, "CPU or CUDA"}, "env CMAKE_ARGS=-DBACKEND=CUDA"},
      {{"meson", "cuda", "auto", {"enabled", "disabled", "auto"}},
       "config_settings setup-args=-Dcuda=enabled"}};
  for (const auto& [setting, change] : cases)
    EXPECT_EQ(changes_after(no_kernels, {.settings = {setting}}), Strings{change});
}

TEST(Corrections, OtherSettingsAreLeftAlone) {
  for (const BuildSetting& setting : std::vector<BuildSetting>{{"variable", "CUDA_HOME"},
                                                               {"variable", "SKIP_CUDA_BUILD", "0"},
                                                               {"variable", "FORCE_ONLY_CUDA"},
                                                               {"variable", "USE_CUDA", "1", {"1"}},
                                                               {"variable", "PYTORCH_ROCM_ARCH"},
                                                               {"variable", "MPI_CC"},
                                                               {"cmake", "BUILD_TESTS_CUDA", "OFF"},
                                                               {"cmake", "P_CUDA_GRAPHS", "OFF"}})
    EXPECT_EQ(changes_after(no_kernels, {.settings = {setting}}), Strings()) << setting.name;
}

TEST(Corrections, ASwitchForCudaComesBeforeOneForAnyGpu) {
  const Observations observed{.backend = "scikit_build_core.build",
                              .settings = {{"cmake", "USE_GPU", "OFF"}, {"cmake", "USE_CUDA", "OFF"}}};
  EXPECT_EQ(changes_after(no_kernels, observed),
            (Strings{"config_settings cmake.define.USE_CUDA=ON", "config_settings cmake.define.USE_GPU=ON"}));
}

TEST(Corrections, ASwitchForAnyGpuIsNoGuessOnceCudaIsOn) {
  const Observations observed{.settings = {{"cmake", "USE_GPU", "OFF"}, {"cmake", "USE_CUDA", "ON"}}};
  EXPECT_EQ(changes_after({Cause::build, "CMake Error: something else", ""}, observed), Strings());
}

TEST(Corrections, ACudaLibraryIsLinkedAsASharedOne) {
  const Observations observed{.settings = {{"variable", "WITH_SHARED_NCCL", "0"},
                                           {"variable", "P_STATIC_LINKING", "1"},
                                           {"variable", "P_STATIC_ZLIB", "0"},
                                           {"variable", "BUILD_SHARED_LIBS", "0"}}};
  const auto after = [&](const std::string& line) {
    return changes_after({Cause::build, line, ""}, observed);
  };
  EXPECT_EQ(after("Could NOT find NCCL (missing: NCCL_LIBRARY)"),
            (Strings{"cuda_components nccl=", "env WITH_SHARED_NCCL=1"}));
  EXPECT_TRUE(contains(after("ld: cannot find -lcufft_static"), "env P_STATIC_LINKING=0"));
  EXPECT_EQ(after("ld: cannot find -lcufft"), Strings{"cuda_components cufft="});
}

TEST(Corrections, AnSdistWhoseScriptAsksForAGpuGetsAListInstead) {
  const Observations observed{.settings = {{"variable", "TORCH_CUDA_ARCH_LIST"}},
                              .gpu_questions = {{"torch.cuda.get_device_capability", "setup.py:3"}}};
  const Corrections found =
      corrections_for({Cause::build, "RuntimeError", ""}, observed, {model::WheelKind::sdist});
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(found.front().name, "TORCH_CUDA_ARCH_LIST");
}

TEST(Corrections, AListOfGpusIsSpelledLikeItsDefaultAndComesBeforeForce) {
  const Strings changes = changes_after(other_gpus, {.settings = {{"variable", "P_ARCHS", "7.5 8.6"}}});
  EXPECT_EQ(changes.front(), "env P_ARCHS={sm|dotted|spaces}");
  EXPECT_EQ(changes.back(), "force_gencode =true");
}

TEST(Corrections, KernelsAreTakenForTextOnlyIfNothingAskedForAGpu) {
  Observations observed{.wheel = "p.whl", .kernel_texts = {"p/k.cu"}};
  EXPECT_EQ(changes_after(no_kernels, observed), Strings{"sm =none"});
  observed.gpu_questions = {{"torch.cuda.is_available", "setup.py:3"}};
  EXPECT_EQ(changes_after(no_kernels, observed), Strings{"assume_gpu =true"});
  EXPECT_EQ(changes_after(no_kernels, {.wheel = "p.whl"}), Strings());
}

TEST(Corrections, AGuessIsNoAdvice) {
  const Observations observed{.settings = {{"variable", "P_CUDA_ARCH", "", {}, "", "setup.py:2"}}};
  const auto advice = [&](const char* error) {
    return advice_among(corrections_for({Cause::build, error, ""}, observed, two_gpus));
  };
  EXPECT_EQ(advice("KeyError: 'P_CUDA_ARCH'"),
            "set `env: {P_CUDA_ARCH: \"{sm}\"}`: it lists the GPUs (setup.py:2)");
  EXPECT_EQ(advice("ValueError: no version"), "");
}

TEST(Corrections, NoPackageIsGuessedFromAModulesName) {
  EXPECT_EQ(changes_after({Cause::build, "ModuleNotFoundError: No module named 'yaml'", ""}, {}),
            Strings{"build_requires pyyaml="});
  EXPECT_EQ(changes_after({Cause::build, "ModuleNotFoundError: No module named 'in_house'", ""}, {}),
            Strings());
}

TEST(Corrections, ADownloadThatCMakePrintsIsNamed) {
  const Symptoms symptoms{Cause::build, "CMake Error at x.cmake:1 (message):",
                          "downloading 'https://a.example/z.tgz' failed\nCould not resolve host: a.example"};
  EXPECT_TRUE(
      contains(advice_among(corrections_for(symptoms, {}, two_gpus)), "https://a.example/z.tgz: list that"));
}

}  // namespace
}  // namespace tebuild::agent
