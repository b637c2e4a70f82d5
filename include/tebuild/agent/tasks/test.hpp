#pragma once

#include "tebuild/agent/tasks/common.hpp"

/// The records of a wheel's tests.
namespace tebuild::agent {

struct LibraryToLoad {
  std::string path;       // in its wheel
  std::string installed;  // its path in the virtual environment
  std::string soname;
  Strings needed;
  Strings imports;             // the symbols that the loader must bind
  Strings versions;            // that they may have
  bool is_importable = false;  // it has the function that Python calls for a module of its file's name
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LibraryToLoad, path, installed, soname, needed, imports, versions,
                                   is_importable)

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
  /// The libraries that nothing installed has. Stand-ins replaced them and every symbol in `unbound`.
  Strings absent;
  Strings pybind11;  // the registries that it names, if it links the framework
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LoadReport, package, path, loaded, message, unbound, blamed, needed,
                                   preloaded, defined_in, crash, called_driver, absent, pybind11)

/// What Python did with one module, entry point or .pth file.
struct ImportReport {
  std::string kind;       // "named" for one of `test.imports`, "module", "script", "plugin" or "pth"
  std::string subject;    // the name, the path in its wheel, or the entry point as it is written
  std::string module;     // the name that it is imported by
  std::string error;      // "" if there was none; the rest describes it
  std::string failed_in;  // `module`, or a package above it
  std::string missing;    // the module that Python did not find
  std::string crash;
  bool exited = false;  // through sys.exit
  std::string output;
  bool called_driver = false;
  Strings stand_ins;                  // the absent libraries that it needed
  bool is_loaded_as_library = false;  // by the wheels' own code, which did not import it
  bool needs_own_process = false;     // it fails after the other imports, and works without them
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ImportReport, kind, subject, module, error, failed_in, missing, crash,
                                   exited, output, called_driver, stand_ins, is_loaded_as_library,
                                   needs_own_process)

/// What an import or a load left changed for all other code of the process.
struct Effect {
  std::string kind;   // "gil" or "subnormals"
  std::string cause;  // a binary's path in site-packages, or else the imported name
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Effect, kind, cause)

/// The result has only facts, and verify/smoke_verdict.hpp says what they mean.
struct TestResult {
  bool used_stub = false;
  bool has_compiler = false;
  int import_status = 0;  // if one of `test.imports` failed
  std::vector<LoadReport> loads;
  std::map<std::string, Strings> required;  // for each wheel, all that its Requires-Dist brings
  Strings imported_packages;                // the other wheels that the last one imports
  Variables other_copies;                   // module → file, where that is not the wheel's
  bool loads_by_hand = false;               // the wheels' Python code loads libraries, as with ctypes
  std::vector<ImportReport> imports;
  std::vector<Effect> effects;
  std::map<std::string, Strings> providers;  // top-level module → the packages that installed it
  Strings framework_pybind11;                // the registries that the framework's import made
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TestResult, used_stub, has_compiler, import_status, loads, required,
                                   imported_packages, other_copies, loads_by_hand, imports, effects,
                                   providers, framework_pybind11)

/// Installs the given wheels, then runs `command` if there is one, and otherwise imports and loads.
struct TestRequest : TargetPython {
  static constexpr const char* task = "test.smoke.test";
  static constexpr Activity activity = Activity::test;
  using Result = TestResult;
  std::vector<WheelToTest> wheels;  // the one under test is the last
  std::string framework;            // its module, or ""
  Strings overridden;               // the parts of which `test.requires` replaces a package
  Strings imports;
  bool hides_undeclared = false;  // pip and the image's packages, unless the wheels require them
  bool has_cuda = false;          // then a stub stands in for the driver
  bool is_here = false;           // a HereRequest has installed all, in no container
  Strings command;
  std::vector<Strings> project_tests;  // likewise, but in a copy of the source
  std::string directory;               // of that copy, in which they run
  Variables env;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TestRequest, arch, python, python_program, emulator, site, image_site,
                                   wheels, framework, overridden, imports, hides_undeclared, has_cuda,
                                   is_here, command, project_tests, directory, env)

struct PipInstall {
  Strings specs;
  std::string index;  // instead of the caller's
  std::string extra_index;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PipInstall, specs, index, extra_index)

struct HereResult {
  Variables framework;   // as it describes itself, if it is installed
  Strings system_sites;  // the machine's folders whose packages the environment has
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(HereResult, framework, system_sites)

/// Makes a virtual environment on this machine, or adds to it: first the task's wheels, then `installs`.
struct HereRequest : TargetPython {
  static constexpr const char* task = "test.here.prepare";
  static constexpr Activity activity = Activity::download;
  using Result = HereResult;
  bool system_site_packages = false;
  std::vector<PipInstall> installs;
  FrameworkProbe framework;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(HereRequest, arch, python, python_program, emulator, site, image_site,
                                   system_site_packages, installs, framework)

}  // namespace tebuild::agent
