#include "tebuild/adopt/rehearsal.hpp"

#include <gtest/gtest.h>

#include "tebuild/sys/files.hpp"

namespace tebuild::adopt {
namespace {

/// Adopts a project with one kernel. `build` stands in for its rehearsals.
FirstFile adopt_with(const std::function<Trial(const std::string& yaml)>& build,
                     const std::string& imports = "") {
  const sys::TemporaryFolder folder;
  sys::write_file(folder.path() / "setup.py",
                  imports + "setup(name='p', ext_modules=[Extension('p', ['k.cu'])])");
  sys::write_file(folder.path() / "k.cu", "");
  return rehearsed_release_file({folder.path()}, {}, folder.path(), [&](const TrialRequest& request) {
    Trial trial = build(request.yaml);
    trial.id = "row";
    trial.builder.sm = {{75}, {80}};
    return trial;
  });
}

TEST(Adoption, AGuessThatChangesNothingIsUndone) {
  int guesses = 0;
  const FirstFile file = adopt_with([&](const std::string& yaml) {
    guesses += contains(yaml, "USE_CUDA") ? 1 : 0;
    return Trial{.symptoms = {agent::Cause::build, "ValueError: no version"},
                 .observed = {.settings = {{"variable", "USE_CUDA"}}}};
  });
  EXPECT_EQ(guesses, 1);
  EXPECT_FALSE(contains(file.yaml, "USE_CUDA"));
  EXPECT_TRUE(file.question && contains(file.question->what(), "ValueError: no version"));
}

TEST(Adoption, TheSpellingsOfAListAreTriedInTurn) {
  const FirstFile file = adopt_with([](const std::string& yaml) {
    const char* error = contains(yaml, "P_ARCHS") ? "ValueError: bad P_ARCHS" : "KeyError: 'P_ARCHS'";
    return Trial{.passed = contains(yaml, "{sm|dotted|commas}"),
                 .symptoms = {agent::Cause::build, error},
                 .observed = {.settings = {{"variable", "P_ARCHS", "", {","}}}}};
  });
  EXPECT_FALSE(file.question);
  EXPECT_TRUE(contains(file.yaml, "P_ARCHS: \"{sm|dotted|commas}\" # it lists the GPUs\n"));
  EXPECT_FALSE(contains(file.yaml, "guess"));
}

TEST(Adoption, OlderVersionsAreTriedOnlyForAnErrorThatPointsToThem) {
  const auto cuda_after = [](const char* error) {
    const FirstFile file = adopt_with([&](const std::string& yaml) {
      return Trial{.passed = contains(yaml, "cuda: [12.8]"), .symptoms = {agent::Cause::compiler, error}};
    });
    return file.yaml.substr(file.yaml.find("cuda: [") + 7, 4);
  };
  EXPECT_EQ(cuda_after("k.cu(1): error: class \"cudaDeviceProp\" has no member \"clockRate\""), "12.8");
  EXPECT_EQ(cuda_after("k.cu(1): error: expected a \";\""), "13.0");
}

TEST(Adoption, AnOlderTorchIsTriedForAnyCompilerError) {
  const auto build = [](const std::string& yaml) {
    return Trial{.passed = contains(yaml, "torch: [2.11.0]"),
                 .symptoms = {agent::Cause::compiler, "k.cu:1: error: 'lerp' conflicts with a declaration"}};
  };
  EXPECT_FALSE(adopt_with(build, "import torch\n").question);
}

TEST(Adoption, ItEndsThoughEachRehearsalAsksForMore) {
  int rehearsals = 0;
  const FirstFile file = adopt_with([&](const std::string&) {
    return Trial{.symptoms = {agent::Cause::build, "it failed"},
                 .observed = {.requirements = {"r" + std::to_string(++rehearsals)}}};
  });
  EXPECT_EQ(rehearsals, 20);
  EXPECT_TRUE(file.question);
}

TEST(InstallerAddress, ARowsValuesBecomePlaceholders) {
  const model::Variables row = {{"python", "3.12"},    {"python_tag", "cp312"}, {"abi_tag", "cp312"},
                                {"arch", "x86_64"},    {"cuda_major", "13"},    {"cuda_minor", "13.0"},
                                {"cuda_tag", "cu130"}, {"torch", "2.11.0"},     {"torch_minor", "2.11"},
                                {"CXX11_ABI", "TRUE"}};
  const auto noted = [&](const std::string& path) {
    ProjectSurvey survey;
    note_installer_address("https://github.com/example/p/releases/download/" + path, row, survey);
    return survey;
  };
  EXPECT_EQ(noted("v2.11/p-2.11+cu13torch2.11cxx11abiTRUE-cp312-cp312-linux_x86_64.whl").asset,
            "p-{version}+cu{cuda_major}torch{torch_minor}cxx11abi{CXX11_ABI}-{python_tag}-{abi_tag}-linux_{"
            "arch}.whl");
  EXPECT_EQ(noted("v1.0/p-1.0%2Bpt211cu130.1130-cp312-abi3-linux_x86_64.whl").asset,
            "p-{version}+pt{torch_minor|nodots}{cuda_tag}.1130-{python_tag}-abi3-linux_{arch}.whl");
  EXPECT_EQ(noted("v1/p-1+cuda13.0-py3-none-any.whl").asset, "p-{version}+cuda{cuda_minor}-py3-none-any.whl");
  EXPECT_EQ(noted("wheels-1.0/p-1.0+cu13-py3-none-any.whl").tag, "wheels-{version}");
}

}  // namespace
}  // namespace tebuild::adopt
