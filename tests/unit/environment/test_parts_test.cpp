#include "tebuild/environment/choose_packages.hpp"

#include <gtest/gtest.h>

#include <memory>

#include "tebuild/environment/lock_file.hpp"

namespace tebuild::environment {
namespace {

model::Target row_with(const model::Variables& values, const model::Templates& components = {}) {
  model::Target target{.id = "row",
                       .recipe = std::make_shared<const model::Recipe>(
                           model::Recipe{.manylinux = "2_28", .cuda_components = components})};
  target.values.set("python", "3.12");
  for (const auto& [key, value] : values) target.values.set(key, value);
  return target;
}

ImageInputs in_old_image(const std::string& cuda, const std::string& gcc) {
  return {.target = row_with({{"cuda", cuda}, {"image", "manylinux"}}),
          .survey = agent::ImageSurvey{.has_compiler = true, .gcc = gcc, .glibc = "2.28"}};
}

TEST(OwnImage, PackagesAreChosenForItsGlibcUnderTheSameLockKey) {
  ImageInputs inputs = in_old_image("13.0", "14");
  const Packages old = choose_packages(inputs);
  for (const Part& part : old.parts)
    EXPECT_EQ(request_for(part).glibc, part.role == PartRole::python ? "" : "2.28");
  EXPECT_EQ(test_parts(inputs, old, {}).front().glibc, "2.28");
  inputs.survey->glibc = "2.39";
  const Packages recent = choose_packages(inputs);
  EXPECT_EQ(recent.find(PartRole::cuda)->key, old.find(PartRole::cuda)->key);
  EXPECT_NE(recent.path_of(PartRole::cuda), old.path_of(PartRole::cuda));
}

TEST(OwnImage, AGccThatNvccRefusesIsReplaced) {
  const Packages replaced = choose_packages(in_old_image("12.6", "14.2.1"));
  ASSERT_NE(replaced.find(PartRole::compiler), nullptr);
  EXPECT_TRUE(replaced.find(PartRole::compiler)->specs.front().ends_with("<14"));
  EXPECT_EQ(choose_packages(in_old_image("12.8", "14.2.1")).find(PartRole::compiler), nullptr);
  EXPECT_EQ(choose_packages(in_old_image("13.0", "15")).find(PartRole::compiler), nullptr);
}

TEST(OwnImage, ItsTorchvisionStaysUnlessTheWheelNeedsAnother) {
  ImageInputs inputs = in_old_image("13.0", "14");
  inputs.survey->framework_users = {{"torchvision", "0.26.0a0"}};
  const Packages packages = choose_packages(inputs);
  EXPECT_TRUE(contains(test_parts(inputs, packages, {{"torchvision"}}).front().exclude, "torchvision"));
  EXPECT_FALSE(
      contains(test_parts(inputs, packages, {{"torchvision>=0.27"}}).front().exclude, "torchvision"));
}

TEST(TestParts, HaveTheComponentsOfTheWheelAndOfItsCore) {
  const ImageInputs inputs{.target = row_with({{"cuda", "12.9"}, {"torch", "2.8.0"}}, {"nvrtc"})};
  const std::vector<Part> parts =
      test_parts(inputs, choose_packages(inputs), {.cuda_components = {"curand"}});
  ASSERT_EQ(parts.size(), 4U);
  EXPECT_TRUE(parts[2].unless_present.contains("nvrtc.h"));
  EXPECT_TRUE(parts[3].unless_present.contains("curand.h"));
}

TEST(TestParts, UsersGetOfTestRequiresOnlyWhatReplacesALibraryOfTheFramework) {
  const ImageInputs inputs{.target = row_with({{"cuda", "12.9"}, {"torch", "2.8.0"}})};
  TestNeeds needs{.requirements = {"numpy"},
                  .for_tests = {"numpy<2", "nvidia-ml-py>=12", "nvidia-cudnn-cu12>=9.12"}};
  const auto specs = [&] { return test_parts(inputs, choose_packages(inputs), needs).front().specs; };
  EXPECT_TRUE(contains(specs(), "numpy<2") && contains(specs(), "nvidia-ml-py>=12"));
  needs.as_users_have_it = true;
  EXPECT_EQ(specs(), (Strings{"nvidia-cudnn-cu12>=9.12", "numpy", "pip", "torch==2.8.0"}));
}

TEST(CoreLibraries, FitTheFrameworkUnlessTheLockPinsThem) {
  ImageInputs inputs{.target = row_with({{"cuda", "13.0"}}, {"cudnn"})};
  const Part unfitted = *choose_packages(inputs).find(PartRole::cuda);
  inputs.users = {{row_with({{"cuda", "13.0"}, {"torch", "2.11.0"}})}};
  const Part fitted = *choose_packages(inputs).find(PartRole::cuda);
  EXPECT_EQ(fitted.fit.at(0).specs, Strings{"torch==2.11.0"});
  EXPECT_EQ(fitted.key, unfitted.key);
  EXPECT_NE(fitted.path, unfitted.path);

  LockFile lock;
  lock.packages[unfitted.key] = {"nvidia-cudnn-cu13==9.24.0.43"};
  inputs.lock = &lock;
  const Part locked = *choose_packages(inputs).find(PartRole::cuda);
  EXPECT_EQ(locked.pins, lock.packages[unfitted.key]);
  EXPECT_TRUE(locked.fit.empty());
}

}  // namespace
}  // namespace tebuild::environment
