#include "tebuild/verify/smoke_verdict.hpp"

#include <gtest/gtest.h>

namespace tebuild::verify {
namespace {

using agent::FoundLibrary;

/// An extension with one module, and a core with one library. Both load, until a test changes the facts.
class SmokeVerdict : public testing::Test {
 protected:
  agent::LoadReport& core() { return facts.loads[0]; }
  agent::LoadReport& module() { return facts.loads[1]; }

  /// "error load-failure", for each finding.
  std::string judged() {
    verdict = judge_loading(wheels, context, facts);
    Strings found;
    for (const Diagnostic& finding : verdict.findings)
      found.push_back(std::string(to_string(finding.severity)) + " " + finding.rule);
    return join(found, ", ");
  }

  std::string judged_with(const FoundLibrary& library) {
    module().needed = {library};
    return judged();
  }

  bool says(std::string_view text) const { return contains(verdict.findings.at(0).message, text); }

  const FoundLibrary cublas{"libcublasLt.so.13", "/opt/tebuild/torch/libcublasLt.so.13", "nvidia-cublas",
                            "13.1.0.3"};
  const FoundLibrary core_library{"libcore.so", "/opt/tebuild/site/libcore.so", "core", "2.0"};
  std::vector<TestedWheel> wheels = {
      {.file = "core.whl", .package = "core", .version = "2.0", .binaries = {{"libcore.so"}}},
      {.file = "ext.whl", .package = "ext", .version = "2.0", .binaries = {{"ext/_C.so", "", true}}}};
  TestContext context{.python_folder = "/opt/tebuild/python",
                      .framework = "torch",
                      .framework_folder = "/opt/tebuild/torch",
                      .cuda_folders = {"/opt/tebuild/cuda"}};
  agent::TestResult facts{.loads = {{.package = "core", .path = "libcore.so", .loaded = true},
                                    {.package = "ext", .path = "ext/_C.so", .loaded = true}}};
  LoadVerdict verdict;
};

TEST_F(SmokeVerdict, CountsWhatLoadedAndNamesTheRest) {
  wheels[1].binaries.push_back({"ext/tool", "a program"});
  EXPECT_EQ(judged(), "");
  EXPECT_EQ(verdict.loaded, 2U);
  EXPECT_EQ(verdict.not_loaded, Strings{"ext/tool (a program)"});
}

TEST_F(SmokeVerdict, ALibraryWithoutAReportIsNotProven) {
  facts.loads.pop_back();
  EXPECT_EQ(judged(), "error load-failure");
}

TEST_F(SmokeVerdict, TheSystemTheDriverAndDeclaredRequirementsMayBringLibraries) {
  facts.required["ext"] = {"torch", "nvidia-cublas"};
  EXPECT_EQ(judged_with({"libz.so.1", "/opt/tebuild/python/lib/libz.so.1"}), "");
  EXPECT_EQ(judged_with({"libcuda.so.1", "/opt/tebuild/job/stubs/libcuda.so.1"}), "");
  EXPECT_EQ(judged_with(cublas), "");
}

TEST_F(SmokeVerdict, WhatOnlyTheTestBroughtIsAWarningThatNamesIt) {
  EXPECT_EQ(judged_with(cublas), "warning undeclared-library");
  EXPECT_TRUE(says("libcublasLt.so.13, which only torch brought"));
  EXPECT_EQ(judged_with(core_library), "warning undeclared-library");
  EXPECT_TRUE(says("`needs` (core)"));
  EXPECT_EQ(judged_with({"libnccl.so.2", "/opt/tebuild/cuda/libnccl.so.2", "nvidia-nccl"}),
            "warning undeclared-library");
  EXPECT_TRUE(says("`cuda_components`"));
  EXPECT_EQ(judged_with({"libq.so", "/opt/tebuild/test/libq.so", "q"}), "warning undeclared-library");
  EXPECT_TRUE(says("`test.requires`"));
}

TEST_F(SmokeVerdict, TheTestsOwnPythonAndImageMayNot) {
  EXPECT_EQ(judged_with({"libsqlite3.so.0", "/opt/tebuild/python/lib/libsqlite3.so.0"}),
            "error load-failure");
  EXPECT_EQ(judged_with({"libzstd.so.1", "/usr/lib/libzstd.so.1"}), "error load-failure");
  EXPECT_EQ(verdict.loaded, 1U);
  EXPECT_EQ(judged_with({"libgomp.so.1", "/opt/tebuild/python/lib/libgomp.so.1"}),
            "warning undeclared-library");
}

TEST_F(SmokeVerdict, ARowsImageMayBringItsFrameworkAndCudaButNoCopyOfTheWheel) {
  context.own_image = true;
  EXPECT_EQ(judged_with({"libc10.so", "/usr/lib/python3/torch/lib/libc10.so", "torch"}), "");
  EXPECT_EQ(judged_with({"libcudart.so.13", "/usr/local/cuda/lib64/libcudart.so.13"}), "");
  EXPECT_EQ(judged_with({"libmpi.so.40", "/opt/hpcx/libmpi.so.40"}), "warning undeclared-library");
  EXPECT_EQ(judged_with({.soname = "libcore.so", .file = "/usr/lib/libcore.so", .also_in = {"core"}}),
            "error other-copy");
  facts.other_copies["ext"] = "/old/ext/__init__.py";
  EXPECT_EQ(judged_with({"libc.so.6"}), "error other-copy");
}

TEST_F(SmokeVerdict, OnlyAThirdPartysLazyFunctionIsAWarning) {
  core().unbound = {"cublasLtGroupedMatrixLayoutInit_internal"};
  core().needed = {{"libcublas.so.13", cublas.file, "other", "1"}, cublas};
  facts.required["core"] = {"other", "nvidia-cublas"};
  EXPECT_EQ(judged(), "error undefined-symbol");
  EXPECT_EQ(verdict.findings[0].where.file, "core.whl");
  EXPECT_TRUE(says("Init_internal, which libcublasLt.so.13 of nvidia-cublas 13.1.0.3 does not define"));
  wheels[0].third_party = true;
  EXPECT_EQ(judged(), "warning undefined-symbol");
  EXPECT_TRUE(says("core 2.0"));
  EXPECT_EQ(verdict.loaded, 1U);
  context.import_error = "OSError: undefined symbol: cublasLtGroupedMatrixLayoutInit_internal";
  EXPECT_EQ(judged(), "error undefined-symbol");
  context.import_error.clear();
  core().loaded = false;
  EXPECT_EQ(judged(), "error undefined-symbol");
}

TEST_F(SmokeVerdict, AModuleCannotBindItsDependencyLazily) {
  module().message = "/x/libq.so: undefined symbol: q_new, version Q_2";
  module().blamed = {"libq.so", "/x/libq.so", "q", "1.5"};
  EXPECT_EQ(judged(), "error undefined-symbol");
  EXPECT_TRUE(says("libq.so of q 1.5, and that needs q_new,"));
  facts.loads_by_hand = true;
  EXPECT_EQ(judged(), "warning undefined-symbol");
}

TEST_F(SmokeVerdict, AnAbsentLibraryIsAnErrorUnlessTheUsersMachineHasIt) {
  const auto without = [&](const std::string& soname) {
    module().loaded = false;
    module().message = soname + ": cannot open shared object file: No such file or directory";
    return judged();
  };
  EXPECT_EQ(without("libpng16.so.16"), "error load-failure");
  EXPECT_EQ(without("libnvjpeg.so.13"), "warning undeclared-library");
  EXPECT_EQ(without("libGL.so.1"), "");
  EXPECT_EQ(without("libnvcuvid.so.1"), "");
  EXPECT_EQ(verdict.not_loaded.size(), 1U);
}

TEST_F(SmokeVerdict, ACrashIsAnErrorUnlessTheMachineExplainsIt) {
  module() = {.package = "ext", .path = "ext/_C.so", .crash = "SIGABRT"};
  EXPECT_EQ(judged(), "error load-failure");
  module().called_driver = true;
  EXPECT_EQ(judged(), "warning load-failure");
  EXPECT_EQ(verdict.loaded, 1U);
}

TEST_F(SmokeVerdict, AModuleThatNothingCouldPreloadForIsAnError) {
  module().preloaded = {core_library};
  EXPECT_EQ(judged(), "error load-failure");
  facts.loads_by_hand = true;
  EXPECT_EQ(judged(), "warning library-path");
}

TEST_F(SmokeVerdict, AnImportOfANeededWheelMustBeDeclared) {
  facts.imported_packages = {"core"};
  EXPECT_EQ(judged(), "warning undeclared-import");
  wheels[1].requirements = {"Core==2.0; extra == 'gpu'"};
  EXPECT_EQ(judged(), "");
}

TEST_F(SmokeVerdict, OptionalBinariesAndWaiversAreNamed) {
  module().unbound = {"missing"};
  wheels[1].waive = {{"undefined-symbol"}};
  EXPECT_EQ(judged(), "note undefined-symbol");
  wheels[1].optional = {"ext/*.so"};
  EXPECT_EQ(judged(), "");
  EXPECT_TRUE(contains(verdict.not_loaded.at(0), "ext/_C.so (optional: it needs missing"));
}

TEST_F(SmokeVerdict, AWaiverForGuardedSymbolsHidesNoOther) {
  core().needed = {{"libnccl.so.2", "/opt/tebuild/torch/libnccl.so.2", "nvidia-nccl-cu13", "2.28.9"}};
  core().unbound = {"ncclNew", "ncclNewer"};
  EXPECT_EQ(judged(), "error undefined-symbol");
  EXPECT_TRUE(contains(verdict.findings[0].fix, "{rule: undefined-symbol, match: [ncclNew, ncclNewer]}"));
  wheels[0].waive = {{"undefined-symbol", {"ncclNew*"}}};
  EXPECT_EQ(judged(), "note undefined-symbol");
  core().unbound.emplace_back("forgotten");
  EXPECT_EQ(judged(), "error undefined-symbol, note undefined-symbol");
  EXPECT_TRUE(says("forgotten") && !says("ncclNew"));
}

TEST_F(SmokeVerdict, BinariesWithOneProblemShareAFinding) {
  module().needed = {cublas};
  for (const char* path : {"a.so", "b.so", "c.so"}) {
    wheels[1].binaries.push_back({path});
    facts.loads.push_back({.package = "ext", .path = path, .loaded = true, .needed = {cublas}});
  }
  EXPECT_EQ(judged(), "warning undeclared-library");
  EXPECT_TRUE(says("ext/_C.so needs") && says("a.so"));
}

TEST_F(SmokeVerdict, LibpythonHasTheSeverityThatVerifyGivesIt) {
  wheels[1].binaries[0].needless_libpythons = {"libpython3.12.so.1.0"};
  const FoundLibrary libpython{"libpython3.12.so.1.0", "/opt/tebuild/python/lib/libpython3.12.so.1.0"};
  EXPECT_EQ(judged_with(libpython), "error libpython");
  context.own_image = true;
  EXPECT_EQ(judged_with(libpython), "warning libpython");
}

TEST_F(SmokeVerdict, ASymbolsProviderComesFromTheTableWhenTheNamesDiffer) {
  facts.required["core"] = {"nvidia-cuda-runtime"};
  core().needed = {{"libcuda.so.1", "/x/libcuda.so.1", "compat", "1"},
                   {"libcudart.so.13", "/x/libcudart.so.13", "nvidia-cuda-runtime", "13.0"}};
  core().unbound = {"cudaNewCall"};
  EXPECT_EQ(judged(), "error undefined-symbol");
  EXPECT_TRUE(says("libcudart.so.13 of nvidia-cuda-runtime 13.0 does not define"));
}

TEST_F(SmokeVerdict, ASymbolThatAnUnrelatedLibraryHappensToExportIsStillUndefined) {
  const FoundLibrary stray{"libopenblas-1a2b.so", "/x/libopenblas-1a2b.so", "numpy", "2.0"};
  module().preloaded = {stray};
  module().defined_in = {{"cblas_dgemm", {stray}}};
  EXPECT_EQ(judged(), "error undefined-symbol");
  module().preloaded = {cublas};
  module().defined_in = {{"cublasLtMatmul", {cublas}}};
  EXPECT_EQ(judged(), "warning library-path");
}

TEST_F(SmokeVerdict, AnAbsentLibraryExcusesOnlyTheSymbolsThatItMightHave) {
  module().absent = {"libGL.so.1"};
  module().unbound = {"glClear", "XFlush"};
  EXPECT_EQ(judged(), "");
  EXPECT_EQ(verdict.not_loaded, Strings{"ext/_C.so (the test's container has no libGL.so.1)"});
  module().unbound.emplace_back("global_state");
  EXPECT_EQ(judged(), "error undefined-symbol");
  EXPECT_TRUE(says("global_state") && !says("glClear"));
  module().absent = {"libnvcuvid.so.1", "libcudss.so.0", "libpng16.so.16"};
  module().unbound = {"cuvidDecodePicture", "cudssCreate", "png_read_info"};
  EXPECT_EQ(judged(), "warning undeclared-library, error load-failure");
  module().absent.pop_back();
  EXPECT_EQ(judged(), "warning undeclared-library, error undefined-symbol");
  module().unbound = {"cudssCreate", "_ZN3c107missingEv"};
  EXPECT_EQ(judged(), "warning undeclared-library, error undefined-symbol");
}

TEST_F(SmokeVerdict, ACallOfAStandInIsNoFaultButAnAbortIs) {
  module() = {.package = "ext", .path = "ext/_C.so", .crash = "SIGSEGV", .absent = {"libGL.so.1"}};
  EXPECT_EQ(judged(), "error load-failure") << "it calls nothing of that library";
  module().unbound = {"glClear"};
  EXPECT_EQ(judged(), "");
  module().crash = "SIGABRT";
  EXPECT_EQ(judged(), "error load-failure");
}

TEST_F(SmokeVerdict, APybind11ThatTheFrameworkDoesNotShareIsNamed) {
  facts.framework_pybind11 = module().pybind11 = {"__pybind11_internals_v11__"};
  EXPECT_EQ(judged(), "");
  module().pybind11 = {"__pybind11_internals_v5__"};
  EXPECT_EQ(judged(), "warning pybind11-abi");
  EXPECT_TRUE(says("internals_v5__, and torch has __pybind11_internals_v11__"));
}

TEST_F(SmokeVerdict, EffectsOnTheProcessAreWarningsThatAFileCanWaive) {
  facts.effects = {{"gil", "ext/_C.so"}, {"subnormals", "ext/libfast.so"}};
  EXPECT_EQ(judged(), "warning enables-gil, warning flushes-subnormals");
  wheels[1].waive = {{"flushes-subnormals", {"*/libfast.so"}}};
  EXPECT_EQ(judged(), "warning enables-gil, note flushes-subnormals");
}

/// The same wheels, and an import of the module that works until a test changes it.
class ImportVerdict : public SmokeVerdict {
 protected:
  ImportVerdict() {
    facts.providers = {{"ext", {"ext"}}, {"yaml", {"pyyaml"}}};
    facts.imports = {{.kind = "module", .subject = "ext/_C.so", .module = "ext._C"}};
  }

  agent::ImportReport& import() { return facts.imports[0]; }

  void fail_in(const std::string& name, const std::string& missing = "") {
    import().error = "ImportError: no";
    import().failed_in = name;
    import().missing = missing;
  }

  /// The import has failed so far, and works with the test's packages.
  void mend() {
    context.first_imports = facts.imports;
    import() = {.kind = import().kind, .subject = import().subject, .module = import().module};
  }
};

TEST_F(ImportVerdict, AFailureIsAnErrorUnlessTheMachineOrThePackageExplainsIt) {
  EXPECT_EQ(judged(), "");
  EXPECT_EQ(verdict.modules, 1U);
  fail_in("ext._C");
  EXPECT_EQ(judged(), "error import-failure");
  EXPECT_EQ(verdict.modules, 0U);
  for (bool* excuse : {&import().called_driver, &import().is_loaded_as_library}) {
    *excuse = true;
    EXPECT_EQ(judged(), "warning import-failure");
    *excuse = false;
  }
  import().error = "OSError: libGL.so.1: cannot open shared object file: No such file or directory";
  EXPECT_EQ(judged(), "");
  import().error = "OSError: libpng16.so.16: cannot open shared object file: No such file or directory";
  EXPECT_EQ(judged(), "error import-failure");
  wheels[1].optional = {"ext/*.so"};
  EXPECT_EQ(judged(), "");
  EXPECT_EQ(verdict.not_imported.size(), 1U);
}

TEST_F(ImportVerdict, WhatTheLoaderRefusedIsReportedOnce) {
  fail_in("ext._C");
  module().message = "ext/_C.so: undefined symbol: lost";
  EXPECT_EQ(judged(), "error undefined-symbol");
}

TEST_F(ImportVerdict, AStandInCannotReplaceALibraryThatUsersLack) {
  import().stand_ins = {"libGL.so.1"};
  EXPECT_EQ(judged(), "");
  import().stand_ins = {"libpng16.so.16"};
  EXPECT_EQ(judged(), "error import-failure");
}

TEST_F(ImportVerdict, WhatOnlyTheTestInstalledIsAnErrorThatCanBeWaivedByName) {
  fail_in("ext", "yaml");
  import().called_driver = true;
  mend();
  EXPECT_EQ(judged(), "error undeclared-import");
  EXPECT_TRUE(says("imports yaml") && contains(verdict.findings[0].fix, "add pyyaml"));
  wheels[1].waive = {{"undeclared-import", {"yaml"}}};
  EXPECT_EQ(judged(), "note undeclared-import");
}

TEST_F(ImportVerdict, AnExcuseForALaterFailureDoesNotCoverTheFirst) {
  fail_in("ext", "yaml");
  mend();
  fail_in("ext._C");
  import().called_driver = true;
  EXPECT_EQ(judged(), "error undeclared-import, warning import-failure");
}

TEST_F(ImportVerdict, AVersionThatOnlyTheTestPinsIsAnError) {
  fail_in("ext._C");
  mend();
  EXPECT_EQ(judged(), "error undeclared-import");
}

TEST_F(ImportVerdict, ANamedImportMayBeOfATestsPackage) {
  import() = {.kind = "named", .subject = "yaml", .module = "yaml"};
  fail_in("yaml", "yaml");
  mend();
  EXPECT_EQ(judged(), "");
}

TEST_F(ImportVerdict, AUsersExtraExcusesAnInnerModuleOnly) {
  fail_in("ext._C", "cupy");
  EXPECT_EQ(judged(), "error undeclared-import");
  wheels[1].requirements = {"cupy-cuda13x; extra == 'test'"};
  EXPECT_EQ(judged(), "error undeclared-import");
  wheels[1].requirements = {"cupy-cuda13x; extra == 'arrays'"};
  EXPECT_EQ(judged(), "");
  fail_in("ext", "cupy");
  EXPECT_EQ(judged(), "error undeclared-import");
}

TEST_F(ImportVerdict, APluginMayNeedItsHostAndAScriptMayNot) {
  import() = {.kind = "plugin", .subject = "pytest11: ext = ext.plugin", .module = "ext.plugin"};
  fail_in("ext.plugin", "pytest");
  EXPECT_EQ(judged(), "");
  fail_in("ext.plugin", "ext.plugin");
  EXPECT_EQ(judged(), "error entry-point");
  import() = {.kind = "script", .subject = "ext = ext.cli:main", .module = "ext.cli"};
  fail_in("ext.cli", "click");
  EXPECT_EQ(judged(), "error undeclared-import");
  import().subject += " [cli]";
  EXPECT_EQ(judged(), "");
}

}  // namespace
}  // namespace tebuild::verify
