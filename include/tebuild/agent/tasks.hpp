#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tebuild/agent/failure.hpp"
#include "tebuild/agent/json.hpp"
#include "tebuild/model/arch.hpp"
#include "tebuild/model/tuple.hpp"

/// The protocol with docker/agent: a request and a result for each task. docker/agent/tasks.py has the same
/// records as TypedDicts, and tests/cli/test_agent_contract.py fails if the two differ.
namespace tebuild::agent {

using model::Arch;
using model::Variables;

/// Where a task finds its request and its files.
inline constexpr const char* task_folder = "/opt/tebuild/job";

/// The result of a task that only succeeds or fails.
struct Done {};
inline void to_json(Json& json, const Done&) { json = Json::object(); }
inline void from_json(const Json&, Done&) {}

/// What the agent says when a task fails. `classify` decides on the cause.
struct FailureReport {
  std::string message;
  std::string fix;
  bool refused = false;  // the request cannot be met, and the message says all
  int status = 0;        // of the program that failed; negative for a signal
  int memory_kills = 0;
  Strings missing_requirements;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FailureReport, message, fix, refused, status, memory_kills,
                                   missing_requirements)

/// How to ask a framework about itself. See model::Framework.
struct FrameworkProbe {
  std::string module;  // "" for none
  Variables expressions;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FrameworkProbe, module, expressions)

/// One published build of a framework.
struct FrameworkBuild {
  Strings specs;
  std::string index;   // "" for PyPI
  std::string python;  // a version that it exists for
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FrameworkBuild, specs, index, python)

/// A folder of packages to install in the store. See environment::Part.
struct PartRequest {
  std::string name;
  std::string source;
  Arch arch = Arch::x86_64;
  std::string path;
  Strings specs;
  Strings pins;  // replace `specs`
  std::uint64_t estimated_size = 0;
  std::string conda_platform;
  std::string emulates;
  std::string index;
  std::string python;  // the version that the packages are for; "" for the row's
  Strings exclude;
  Variables unless_present;  // header → spec, wanted unless a part of `beside` has it in such a version
  Strings beside;
  Strings over;            // parts whose packages are not installed again
  Strings fixed_prefixes;  // of the pins in `over` that must stay as they are
  Strings overrides;       // specs that hold whatever those parts ask for
  Strings prefer;          // parts whose versions are preferred
  FrameworkProbe probe;
  std::vector<FrameworkBuild> fit;  // no package of `fitted` may be newer than what one of these brings
  Strings fitted;                   // patterns
  std::string glibc;                // where it is older than the request's
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PartRequest, name, source, arch, path, specs, pins, estimated_size,
                                   conda_platform, emulates, index, python, exclude, unless_present, beside,
                                   over, fixed_prefixes, overrides, prefer, probe, fit, fitted, glibc)

struct InstalledPart {
  Strings packages;  // exact versions
  std::uint64_t size = 0;
  Variables framework;  // the answers to its probe
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(InstalledPart, packages, size, framework)

/// The base of every task that uses the network.
struct Download {
  static constexpr Activity activity = Activity::download;
  Variables settings;     // the caller's proxy and index variables
  PartRequest installer;  // the package clients
  std::string glibc;
};

/// The base of every task that runs the target's Python.
struct TargetPython {
  Arch arch = Arch::x86_64;
  std::string python;  // "3.13t"
  std::string python_program;
  std::string emulator;  // the path of a part, or ""
  Strings site;          // parts, of which the first wins
  Strings image_site;    // the site-packages of a row's own image
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TargetPython, arch, python, python_program, emulator, site, image_site)

/// What a container on an engine can use.
struct Machine {
  int cores = 1;
  std::uint64_t memory = 0;
  std::uint64_t disk = 0;
  bool shares_cache = false;        // the engine sees the caller's compiler cache
  bool reads_cache_folder = false;  // and may read the rest of the cache folder
  bool has_gpu = false;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Machine, cores, memory, disk, shares_cache, reads_cache_folder, has_gpu)

struct ProbeRequest {
  static constexpr const char* task = "machine.probe";
  static constexpr Activity activity = Activity::inspect;
  using Result = Machine;
  // Private folders of the caller's, as the container finds them if the engine sees them.
  std::string in_compiler_cache;
  std::string in_cache_folder;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProbeRequest, in_compiler_cache, in_cache_folder)

/// What a row's own `image` already has.
struct ImageSurvey {
  std::string python_program;
  Strings site;
  Variables framework;
  std::string cuda_home;
  std::string cuda;
  Strings headers;
  Variables library_versions;  // by component, of those that have a version of their own
  bool has_compiler = false;
  std::string gcc;  // its version
  std::string glibc;
  Variables framework_users;  // the versions of the packages that require its framework
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ImageSurvey, python_program, site, framework, cuda_home, cuda, headers,
                                   library_versions, has_compiler, gcc, glibc, framework_users)

struct SurveyRequest {
  static constexpr const char* task = "survey.survey";
  static constexpr Activity activity = Activity::inspect;
  using Result = ImageSurvey;
  std::string python;
  FrameworkProbe probe;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SurveyRequest, python, probe)

struct InstallResult {
  std::map<std::string, InstalledPart> parts;  // by name
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(InstallResult, parts)

struct InstallRequest : Download {
  static constexpr const char* task = "store.install";
  using Result = InstallResult;
  std::vector<PartRequest> parts;
  std::string native_python;     // a program of the engine's arch, with the target's version
  TargetPython target;           // for probes
  std::uint64_t spare_size = 0;  // to leave free on the disk
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(InstallRequest, settings, installer, glibc, parts, native_python, target,
                                   spare_size)

struct Inventory {
  std::map<std::string, InstalledPart> parts;  // by the name of their folder
  std::uint64_t size = 0;                      // counts shared files once
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Inventory, parts, size)

struct InventoryRequest : Download {
  static constexpr const char* task = "store.inventory";
  using Result = Inventory;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(InventoryRequest, settings, installer, glibc)

struct FetchSdistRequest : Download {
  static constexpr const char* task = "fetch.sdist";
  using Result = Done;
  std::string requirement;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FetchSdistRequest, settings, installer, glibc, requirement)

struct FetchWheelRequest : Download {
  static constexpr const char* task = "fetch.wheel";
  using Result = Done;
  std::string requirement;
  std::string python_version;
  std::string abi;
  Strings platforms;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FetchWheelRequest, settings, installer, glibc, requirement, python_version,
                                   abi, platforms)

struct RenderResult {
  std::string problem;  // "" if it renders
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RenderResult, problem)

/// Renders a description in reStructuredText, as PyPI does.
struct RenderRequest : Download {
  static constexpr const char* task = "description.render";
  using Result = RenderResult;
  PartRequest renderer;
  std::string text;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RenderRequest, settings, installer, glibc, renderer, text)

/// For `tebuild doctor`: whether the sources of packages answer. What is empty or false is not tried.
struct ReachRequest : Download {
  static constexpr const char* task = "reach.reach";
  using Result = Done;
  std::string python_package;
  std::string conda_platform;
  bool debian = false;
  Strings debian_packages;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ReachRequest, settings, installer, glibc, python_package, conda_platform,
                                   debian, debian_packages)

/// How to link, and what to do to the binaries of the wheel that comes out. See repair/.
struct RepairRequest {
  std::string tools;           // the path of a part; "" leaves the wheel as it is
  std::string packages;        // the part with the packages of its Python
  std::string libraries;       // a part too, or ""
  Strings libstdcxx_versions;  // the newest that may be linked dynamically
  bool strip = false;
  bool relink = false;        // rewrite each RPATH
  Variables library_folders;  // by the pattern of a soname
  bool bundle = false;
  Strings exclude;
  std::string package;  // for the SBOM; "" for the name that it is built under
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RepairRequest, tools, packages, libraries, libstdcxx_versions, strip,
                                   relink, library_folders, bundle, exclude, package)

/// After a missing library or another problem, the wheel is as the backend made it.
struct RepairResult {
  double seconds = 0;
  Strings bundled;
  Strings without_licence;
  std::string missing_library;
  std::string problem;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RepairResult, seconds, bundled, without_licence, missing_library, problem)

/// One file that went through the compiler wrapper. A build lists them in `compiles.json` of its output
/// folder.
struct Compile {
  std::string name;  // the same in every build of the project, and another for each object of one source
  std::string source;
  std::string compiler;
  bool hit = false;
  std::string uncached;  // why the cache does not keep it
  std::string miss;      // why the cache did not have it
  double started = 0;    // this and the next are seconds since the build began
  double ended = 0;
  double waited = 0;   // before it started, mostly for a job slot
  double seconds = 0;  // of CPU; for a hit, this and the next are of the compile that made the object
  std::uint64_t peak_memory = 0;
  std::uint64_t size = 0;   // of the object; in a slice's list, of the source
  int headers = 0;          // that it read, if the cache keeps it
  std::string precompiled;  // for a file that `precompile` serves: "ready", or "pending" if read as text
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Compile, name, source, compiler, hit, uncached, miss, started, ended,
                                   waited, seconds, peak_memory, size, headers, precompiled)

struct BuildResult {
  std::string file;          // in `dist` of the output folder
  double other_seconds = 0;  // of CPU, beside the compiles that can be cached
  std::uint64_t peak_memory = 0;
  Variables tools;
  int cache_hits = 0;
  int cache_misses = 0;
  Strings gpu_target_changes;                 // what the wrapper did to the project's own flags
  std::map<std::string, Strings> native_cpu;  // the sources of each option such as -march=native
  RepairResult repair;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BuildResult, file, other_seconds, peak_memory, tools, cache_hits,
                                   cache_misses, gpu_target_changes, native_cpu, repair)

struct BuildRequest : TargetPython {
  static constexpr const char* task = "builder.build";
  static constexpr Activity activity = Activity::build;
  using Result = BuildResult;
  std::string tools;  // this and the next four are paths of parts, or empty
  std::string compiler;
  std::string ccache;
  std::string nvcc;
  Strings cuda_libraries;
  std::string toolchain_identity;
  Variables ccache_env;
  bool no_cache = false;
  bool has_own_mounts = false;  // perhaps, so the build may find what an earlier one left
  std::string run;              // the same for all builds of one command
  std::string label;            // for others that wait for a job slot
  int machine_jobs = 1;         // for all runs on the engine together
  int jobs = 1;
  int nvcc_threads = 1;
  Strings sm;
  Strings ptx;
  bool force_gencode = false;
  bool rehearsal = false;  // nvcc generates no GPU code
  Strings precompile;
  std::string directory;
  std::string distribution;  // "wheel" or "sdist"
  Variables env;
  Variables config_settings;
  std::string expected_version;
  std::vector<Strings> before_build;
  std::vector<Strings> after_build;
  RepairRequest repair;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BuildRequest, arch, python, python_program, emulator, site, image_site,
                                   tools, compiler, ccache, nvcc, cuda_libraries, toolchain_identity,
                                   ccache_env, no_cache, has_own_mounts, run, label, machine_jobs, jobs,
                                   nvcc_threads, sm, ptx, force_gencode, rehearsal, precompile, directory,
                                   distribution, env, config_settings, expected_version, before_build,
                                   after_build, repair)

struct SliceResult {
  bool stopped = false;  // the project's build failed, perhaps only because it ran as a slice
  int compiled = 0;
  int cache_hits = 0;
  int deferred = 0;  // left to other slices; `compiles.json` lists them
  std::uint64_t peak_memory = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SliceResult, stopped, compiled, cache_hits, deferred, peak_memory)

/// Compiles one share of a build into the cache.
struct SliceRequest {
  static constexpr const char* task = "slices.build_share";
  static constexpr Activity activity = Activity::build;
  using Result = SliceResult;
  BuildRequest build;
  int number = 0;  // from 1; with 0, it only lists the compiles
  int count = 1;
  std::vector<Strings> shares;  // the names of each slice's compiles, longest first
  bool lacks_needs = false;     // a wheel that the row needs is not installed
  bool exports = false;         // copies the entries that it used to `ccache` of the output folder

  /// Only where there are shares.
  const Strings& own_share() const { return shares.at(static_cast<std::size_t>(number) - 1); }
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SliceRequest, build, number, count, shares, lacks_needs, exports)

/// Sets the container up as for `build`, and hands it to the user.
struct ShellRequest {
  static constexpr const char* task = "builder.shell";
  static constexpr Activity activity = Activity::build;
  using Result = Done;
  BuildRequest build;
  Strings command;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ShellRequest, build, command)

struct LibraryToLoad {
  std::string path;  // in its wheel
  std::string soname;
  Strings needed;
  Strings imports;   // the symbols that the loader must bind
  Strings versions;  // that they may have
  Strings provides;  // its exports that another library of the test imports
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LibraryToLoad, path, soname, needed, imports, versions, provides)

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
  std::string crash;                    // "SIGABRT" or "exit status 1", if loading ended the process
  bool called_driver = false;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LoadReport, package, path, loaded, message, unbound, blamed, needed,
                                   preloaded, crash, called_driver)

/// Facts only: build/load_policy.hpp says what they mean.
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
  static constexpr const char* task = "smoke.test";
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
