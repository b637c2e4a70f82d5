#include "tebuild/wheel/layout.hpp"

#include <gtest/gtest.h>

#include "tebuild/wheel/libraries.hpp"

namespace tebuild::wheel {
namespace {

// tests/agent/test_smoke.py reads the cases of this test.
TEST(Layout, EachSchemeHasItsFolder) {
  const std::vector<std::pair<const char*, const char*>> in_site_packages = {
      {"p/a.so", "p/a.so"},
      {"p-1.data/platlib/p/a.so", "p/a.so"},
      {"p-1.data/purelib/a.so", "a.so"},
      {"p-1.data/data/lib/python3.12/site-packages/p/a.so", "p/a.so"},
      {"p-1.dist-info/a.so", "p-1.dist-info/a.so"},
      {"p/x.data/platlib/a.so", "p/x.data/platlib/a.so"}};
  for (const auto& [member, path] : in_site_packages) {
    EXPECT_EQ(installed_path(member), std::string(site_packages) + path);
    EXPECT_EQ(installed_path(member, "3.12"), std::string("/env/lib/python3.12/site-packages/") + path);
  }
  EXPECT_EQ(installed_path("p-1.data/scripts/tool"), "/env/bin/tool");
  EXPECT_EQ(installed_path("p-1.data/data/lib/libq.so", "3.13t"), "/env/lib/libq.so");
}

TEST(Layout, RpathEntriesAndFoldersAgree) {
  const Binary one{.path = "p-1.data/platlib/p/a.so",
                   .elf = {.rpath = {"/build", "${ORIGIN}", "$ORIGIN.libs", "$ORIGIN/../q/"}}};
  const std::string site(site_packages);
  EXPECT_EQ(search_folders(one), (Strings{site + "p/", site + "p.libs/", site + "q/"}));
  EXPECT_EQ(rpath_entry_for(one, site + "p/"), "$ORIGIN");
  EXPECT_EQ(rpath_entry_for(one, site + "torch/lib/"), "$ORIGIN/../torch/lib");
}

TEST(Providers, TheTableDecidesAndTheLongestNameBreaksATie) {
  const Strings needed = {"libcuda.so.1",     "libcudart.so.13", "libcublas.so.13", "libcublasLt.so.13",
                          "libcublasmp.so.0", "libnccl.so.2",    "libzmq.so.5",     "libc.so.6"};
  EXPECT_EQ(likely_provider("cudaMalloc", needed), "libcudart.so.13");
  EXPECT_EQ(likely_provider("pncclAllReduce", needed), "libnccl.so.2");
  EXPECT_EQ(likely_provider("cublasSgemm_v2", needed), "libcublas.so.13");
  EXPECT_EQ(likely_provider("cublasLtMatmul", needed), "libcublasLt.so.13");
  EXPECT_EQ(likely_provider("cublasMpGemm", needed), "libcublasmp.so.0");
  EXPECT_EQ(likely_provider("zmq_send", needed), "libzmq.so.5");
  EXPECT_EQ(likely_provider("create", needed), "");
  EXPECT_EQ(likely_provider("cudaMalloc", {"libcuda.so.1"}), "");
}

}  // namespace
}  // namespace tebuild::wheel
