#include <gtest/gtest.h>

#include <memory>

#include "tebuild/repair/linkage.hpp"
#include "tebuild/repair/row.hpp"
#include "tebuild/repair/size.hpp"

namespace tebuild::repair {
namespace {

model::Target target_shipping(const model::Shipping& shipping, const model::Templates& components = {}) {
  return {.recipe = std::make_shared<const model::Recipe>(
              model::Recipe{.manylinux = "2_28", .cuda_components = components, .shipping = shipping})};
}

wheel::Scan library_needing(const Strings& needed, std::initializer_list<std::string_view> imports = {}) {
  wheel::Binary library{.path = "demo/libdemo.so", .elf = {.machine = "x86_64", .needed = needed}};
  for (const std::string_view name : imports) library.elf.symbols.imports.push_back({name});
  return {.binaries = {library}};
}

std::string pip_folder(const Row& row, const std::string& pattern) {
  const agent::LibraryPolicy policy = library_policy(row, {}, {});
  return policy.from_pip.at(pattern).substr(policy.site_packages.size());
}

const Strings cuda_12_libraries = {"libcudart.so.12", "libcusparse.so.12", "libcudnn.so.9", "libcuda.so.1"};

TEST(CudaRuntime, NamesAndFoldersFollowTheLayoutOfEachCuda) {
  const model::Target target = target_shipping({.cuda_runtime = model::CudaRuntime::pip});
  const Row old{.target = target, .cuda = "12.8"};
  EXPECT_EQ(repaired_requirements(old, {}, library_needing(cuda_12_libraries)),
            (Strings{"nvidia-cuda-runtime-cu12>=12.8,<13", "nvidia-cudnn-cu12>=9,<10",
                     "nvidia-cusparse-cu12>=12,<13"}));
  EXPECT_EQ(pip_folder(old, "libcudart.so*"), "nvidia/cuda_runtime/lib");

  const Row recent{.target = target, .cuda = "13.0"};
  EXPECT_EQ(repaired_requirements(recent, {}, library_needing({"libcublasLt.so.13", "libnccl.so.2"})),
            (Strings{"nvidia-cublas>=13.0,<14", "nvidia-nccl-cu13>=2,<3"}));
  EXPECT_EQ(pip_folder(recent, "libcublasLt.so*"), "nvidia/cu13/lib");
  EXPECT_EQ(pip_folder(recent, "libnccl.so*"), "nvidia/nccl/lib");
}

TEST(CudaRuntime, TheLowerBoundIsTheFrameworksVersionOrTheChosenOne) {
  const model::Target target =
      target_shipping({.cuda_runtime = model::CudaRuntime::pip}, {"cudnn==9.19.0.*", "nccl"});
  const Row row{target,
                {},
                "13.0",
                "2.11.0",
                {"nvidia-cublas==13.1.0.3"},
                {"nvidia-cudnn-cu13==9.19.0.56", "nvidia-nccl-cu13==2.30.7"}};
  EXPECT_EQ(
      repaired_requirements(row, {}, library_needing({"libcublas.so.13", "libcudnn.so.9", "libnccl.so.2"})),
      (Strings{"nvidia-cublas>=13.1,<14", "nvidia-cudnn-cu13>=9.19,<10", "nvidia-nccl-cu13>=2,<3"}));
}

TEST(CudaRuntime, ACoreRequiresWhatItWasCompiledAgainstForItsFramework) {
  const model::Target target = target_shipping({.cuda_runtime = model::CudaRuntime::pip}, {"cudnn"});
  const Strings pins = {"nvidia-cudnn-cu13==9.19.0.56"};
  EXPECT_EQ(repaired_requirements({.target = target, .cuda = "13.0", .cuda_pins = pins, .fitted_pins = pins},
                                  {}, library_needing({"libcudnn.so.9"})),
            Strings{"nvidia-cudnn-cu13>=9.19,<10"});
}

TEST(CudaRuntime, TheProjectsOwnBoundsStay) {
  const model::Target target = target_shipping({.cuda_runtime = model::CudaRuntime::pip});
  EXPECT_EQ(
      repaired_requirements({.target = target, .cuda = "13.0"}, {"nvidia_cublas>=13.2", "nvidia-nccl-cu13"},
                            library_needing({"libcublas.so.13", "libnccl.so.2"})),
      (Strings{"nvidia_cublas>=13.2", "nvidia-nccl-cu13>=2,<3"}));
}

TEST(FrameworkPin, FollowsTheAbiThatTheBinariesUse) {
  const model::Target target = target_shipping({.pin_framework = true});
  const auto pin = [&](const char* version, const wheel::Scan& scan) {
    return join(repaired_requirements({.target = target, .framework_version = version}, {"Torch>=2"}, scan),
                " ");
  };
  EXPECT_EQ(pin("2.11.0+cu130", library_needing({})), "torch==2.11.*");
  EXPECT_EQ(pin("2.11.0", library_needing({}, {"aoti_torch_get_dim", "torch_call_dispatcher"})),
            "torch>=2.10");
  EXPECT_EQ(pin("2.11.0", library_needing({}, {"aoti_torch_get_dim"})), "torch>=2.9");
  EXPECT_EQ(pin("2.16.0", library_needing({}, {"aoti_torch_get_dim", "torch_not_in_the_table"})),
            "torch>=2.16");
  EXPECT_EQ(
      pin("2.11.0", library_needing({}, {"aoti_torch_get_dim", "_ZN3c106detail14torchCheckFailEPKcS2_jS2_"})),
      "torch==2.11.*");
  EXPECT_EQ(pin("2.11.0", library_needing({"libtorch_python.so"}, {"aoti_torch_get_dim"})), "torch==2.11.*");
  EXPECT_EQ(pin("2.12.0.dev20260301+cu130", library_needing({})), "torch==2.12.0.dev20260301");
}

TEST(FrameworkPin, KeepsTheProjectsHigherBound) {
  const model::Target target = target_shipping({.pin_framework = true});
  EXPECT_EQ(repaired_requirements({.target = target, .framework_version = "2.12.0"}, {"torch>=2.11"},
                                  library_needing({}, {"torch_call_dispatcher"})),
            Strings{"torch>=2.11"});
}

TEST(Requires, ReplacesTheProjectsOwnAndKeepsItsExtras) {
  const model::Target target = target_shipping(
      {.requirements = {"numpy>={floor}; python_version<'3.12'", "numpy>=2; python_version>='3.12'"}});
  EXPECT_EQ(repaired_requirements({target, {{"floor", "1.26"}}},
                                  {"NumPy", "einops", "numpy<3; extra == 'test'"}, {}),
            (Strings{"einops", "numpy<3; extra == 'test'", "numpy>=1.26; python_version<'3.12'",
                     "numpy>=2; python_version>='3.12'"}));
}

TEST(Requires, ForAnExtraChangesOnlyThatExtra) {
  const model::Target target = target_shipping({.requirements = {"x>=2; extra == 'a-1'"}});
  const Strings kept = {"x", "x<9; extra == 'b'", "x;\n  extra == 'c'", "y; extra == 'a-1'"};
  Strings own = kept, expected = kept;
  own.insert(own.end(), {"X<2; extra == \"A_1\"", "x; os_name == 'posix' and 'a.1' == extra",
                         "x[z] @ file:///x;1.whl ; extra == 'a-1' or extra == 'd'"});
  expected.insert(expected.end(), {"x[z] @ file:///x;1.whl ; extra == \"d\"", "x>=2; extra == 'a-1'"});
  EXPECT_EQ(repaired_requirements({target}, own, {}), expected);
}

TEST(FrameworkPin, KeepsTheExtrasThatTheProjectAsksOfIt) {
  const model::Target target = target_shipping({.pin_framework = true});
  EXPECT_EQ(repaired_requirements({.target = target, .framework_version = "2.11.0"},
                                  {"torch[opt-einsum]>=2", "torch[optree]; extra == 'a'"}, {}),
            (Strings{"torch[optree]; extra == 'a'", "torch[opt-einsum]==2.11.*"}));
}

TEST(Requires, MustAllowTheFrameworkAndItsOwnPins) {
  const model::Target target = target_shipping({});
  const Row row{target, {}, "13.0", "2.11.0", {"nvidia-nccl-cu13==2.28.9", "sympy==1.14.0"}};
  for (const char* text : {"torch==2.8.0", "torch>2.11", "nvidia-nccl-cu13>=2.29"})
    EXPECT_TRUE(contradiction(row, text)) << text;
  for (const char* text :
       {"torch==2.11.*", "torch==2.11.0+cu130", "nvidia-nccl-cu13", "sympy<1.14", "torchvision==0.1"})
    EXPECT_FALSE(contradiction(row, text)) << text;
}

TEST(ManylinuxTag, IsTheOldestBetweenTheFrameworksAndTheCeiling) {
  const model::Target target = target_shipping({.platform = model::PlatformKind::manylinux});
  wheel::Scan scan = library_needing({"libc.so.6"});
  scan.binaries[0].elf.versions = {{"libc.so.6", "GLIBC_2.14"}};
  EXPECT_EQ(manylinux_tag({.target = target}, model::Arch::x86_64, scan), "manylinux_2_17_x86_64");
  EXPECT_EQ(manylinux_tag({.target = target, .framework_version = "2.11.0"}, model::Arch::x86_64, scan),
            "manylinux_2_28_x86_64");
  scan.binaries[0].elf.versions = {{"libc.so.6", "GLIBC_2.34"}};
  EXPECT_EQ(manylinux_tag({.target = target}, model::Arch::x86_64, scan), "manylinux_2_28_x86_64");
}

TEST(MaxSize, SaysWhichGpuTargetsToDoWithout) {
  wheel::Scan scan = library_needing({});
  scan.binaries[0].gpu.targets[{.sm = 80}] = {.bytes = 80'000'000, .has_kernels = true};
  scan.binaries[0].gpu.targets[{.sm = 90}] = {.bytes = 140'000'000, .has_kernels = true};
  const std::vector<binary::ZipMember> members = {{"demo/libdemo.so", 240'000'000, 120'000'000}};
  const SizeReport report =
      explain_size(members, scan, 120'000'000, {.strip = true, .max_size = {"100MiB", 100 << 20}});
  EXPECT_TRUE(contains(report.tables, "demo/libdemo.so") && contains(report.tables, "sm_80"))
      << report.tables;
  EXPECT_EQ(report.fix, "set `compress: size`; or take sm_90 out of `sm`, which would fit at about " +
                            human_size(50'000'000) + "; or raise `max_size` to 115MiB");
}

}  // namespace
}  // namespace tebuild::repair
