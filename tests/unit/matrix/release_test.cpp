#include "tebuild/matrix/release_matrix.hpp"

#include <gtest/gtest.h>

#include "tebuild/lint/validate.hpp"
#include "tebuild/model/names.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::matrix {
namespace {

constexpr const char* two_torches = R"(
tuples:
  - {python: 3.13t, torch: 2.11.0, cuda: 13.0, arch: aarch64}
  - {python: 3.12, torch: 2.8.0, cuda: 13.0, arch: aarch64}
project: {name: My-Demo}
wheels:
  torch: {needs: [core, meta], local_version: "Torch-{torch_minor}"}
  core: {package: "{project}_cu{cuda_major}"}
companions: {meta: {}, sdist: {}}
)";

ReleaseMatrix load_two_torches(const Selection& selection = {}) {
  const sys::TemporaryFolder folder;
  sys::write_file(folder.path() / "tebuild.yaml", two_torches);
  return load_release(folder.path() / "tebuild.yaml", selection);
}

Strings selected_wheels(const Selection& selection) {
  const ReleaseMatrix release = load_two_torches(selection);
  EXPECT_EQ(release.universe.size(), 5U);
  Strings names;
  for (const model::Target& target : release.targets) names.push_back(target.recipe->name);
  return names;
}

TEST(LoadRelease, SelectsTheCompanionsThatTheRowsNeed) {
  EXPECT_EQ(selected_wheels({}), (Strings{"meta", "sdist", "core", "torch", "torch"}));
  EXPECT_EQ(selected_wheels({.only = {"torch=2.11"}}), (Strings{"meta", "core", "torch"}));
  EXPECT_EQ(selected_wheels({.wheels = {"meta"}, .only = {"torch=2.11"}}), Strings{"meta"});
  EXPECT_EQ(selected_wheels({.ids = {"sdist"}}), Strings{"sdist"});
  EXPECT_EQ(load_two_torches().targets.back().needs, (Strings{"core-cu13-aarch64", "meta"}));
}

TEST(LoadRelease, NamesEachKindAsItsInstallerExpects) {
  const ReleaseMatrix release = load_two_torches();
  Strings names;
  for (const model::Target& target : release.targets) {
    model::Variables values = model::placeholders(release.project, target);
    values["version"] = "1.0";
    names.push_back(model::asset_name(target, values));
  }
  EXPECT_EQ(names, (Strings{"my_demo-1.0-py3-none-any.whl", "my_demo-1.0.tar.gz",
                            "my_demo_cu13-1.0-py3-none-manylinux_2_28_aarch64.whl",
                            "my_demo-1.0+torch.2.11-cp313-cp313t-linux_aarch64.whl",
                            "my_demo-1.0+torch.2.8-cp312-cp312-linux_aarch64.whl"}));
}

TEST(CheckBuildable, SpeaksOnlyOfTheTargetsThatItIsGiven) {
  const ReleaseMatrix release = load_two_torches();
  for (int round = 0; round < 2; ++round) {
    const Diagnostics findings = lint::check_buildable(release, release.targets);
    ASSERT_EQ(findings.size(), 1U);
    EXPECT_EQ(findings[0].rule, "unpublished-torch");
    EXPECT_TRUE(lint::check_buildable(release, {release.targets[2], release.targets[3]}).empty());
  }
}

TEST(CudaOnPypi, GoesByFrameworkReleaseAndArch) {
  const ReleaseMatrix release = load_two_torches();
  const auto cuda = [&](const char* framework, const char* version, const char* arch) {
    const model::Target row{.recipe = std::make_shared<model::Recipe>(model::Recipe{.framework = framework}),
                            .values = model::Tuple({model::Tuple::Entry(framework, version)})};
    return cuda_on_pypi(release, row, arch);
  };
  EXPECT_EQ(cuda("torch", "2.8.0", "x86_64"), "12.8");
  EXPECT_EQ(cuda("torch", "2.8.0", "aarch64"), "cpu");
  EXPECT_EQ(cuda("torch", "2.11", "aarch64"), "13.0");
  EXPECT_EQ(cuda("torch", "9.0.0", "x86_64"), "");
  EXPECT_EQ(cuda("jax", "2.8.0", "x86_64"), "");
}

}  // namespace
}  // namespace tebuild::matrix
