#pragma once

#include "tebuild/agent/tasks/common.hpp"

/// The records of a wheel's tests.
namespace tebuild::agent {

struct LibraryToLoad {
  std::string path;       // in its wheel
  std::string installed;  // its path in the virtual environment
  std::string soname;
  Strings needed;
  Strings imports;   // the symbols that the loader must bind
  Strings versions;  // that they may have
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LibraryToLoad, path, installed, soname, needed, imports, versions)

struct WheelToTest {
  std::string file;     // in `wheels` of the task's folder
  std::string package;  // as an index spells it, like every package in a test's result
  std::string version;
  std::vector<LibraryToLoad> libraries;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WheelToTest, file, package, version, libraries)

struct FoundLibrary {
  std::string soname;
  std::string file;     // that the loader took; "" if it took none
  std::string package;  // that installed it, or "" if none did
  std::string version;
  Strings also_in;  // every package that has a library of this name
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FoundLibrary, soname, file, package, version, also_in)

/// What the loader did with one library.
struct LoadReport {
  std::string package;
  std::string path;
  bool loaded = false;  // with lazy binding, at least
  std::string message;  // the loader's, if it could not bind everything at once
  Strings unbound;      // the symbols that it imports and nothing defines
  FoundLibrary blamed;  // whose symbol `message` is about
  std::vector<FoundLibrary> needed;
  std::vector<FoundLibrary> preloaded;  // what had to be loaded by hand first
  /// For each symbol that a preloaded library supplied, all installed libraries that define it.
  std::map<std::string, std::vector<FoundLibrary>> defined_in;
  std::string crash;  // "SIGABRT" or "exit status 1", if loading ended the process
  bool called_driver = false;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LoadReport, package, path, loaded, message, unbound, blamed, needed,
                                   preloaded, defined_in, crash, called_driver)

/// The result has only facts, and verify/smoke_verdict.hpp says what they mean.
struct TestResult {
  bool used_stub = false;
  bool has_compiler = false;
  int import_status = 0;  // if an import failed; the libraries were then loaded without it
  std::vector<LoadReport> loads;
  std::map<std::string, Strings> required;  // for each wheel, all that its Requires-Dist brings
  Strings imported_packages;                // the other wheels that the last one imports
  Variables other_copies;                   // module → file, where that is not the wheel's
  bool loads_by_hand = false;               // the wheels' Python code loads libraries, as with ctypes
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TestResult, used_stub, has_compiler, import_status, loads, required,
                                   imported_packages, other_copies, loads_by_hand)

/// Installs the given wheels, then runs `command` if there is one, and otherwise imports and loads.
struct TestRequest : TargetPython {
  static constexpr const char* task = "test.smoke.test";
  static constexpr Activity activity = Activity::test;
  using Result = TestResult;
  std::vector<WheelToTest> wheels;  // the one under test is the last
  std::string framework;            // its module, or ""
  Strings overridden;               // the parts of which `test.requires` replaces a package
  Strings imports;
  Strings command;
  std::vector<Strings> project_tests;  // likewise, but in a copy of the source
  std::string directory;               // of that copy, in which they run
  Variables env;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TestRequest, arch, python, python_program, emulator, site, image_site,
                                   wheels, framework, overridden, imports, command, project_tests, directory,
                                   env)

}  // namespace tebuild::agent
