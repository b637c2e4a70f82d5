#pragma once

#include "tebuild/agent/tasks/common.hpp"

/// The records of the tasks that run a project's build.
namespace tebuild::agent {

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
  double seconds = 0;  // of CPU; for a hit, this and the next two are of the compile that made the object
  std::uint64_t peak_memory = 0;
  std::vector<std::uint64_t> memory_levels;  // see environment::FileCost
  std::uint64_t size = 0;                    // of the object; in a slice's list, of the source
  int headers = 0;                           // that it read, if the cache keeps it
  std::string precompiled;  // for a file that `precompile` serves: "ready", or "pending" if read as text
  int gpu_targets = 0;
  bool reads_python = false;  // so each Python has an object of its own
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Compile, name, source, compiler, hit, uncached, miss, started, ended,
                                   waited, seconds, peak_memory, memory_levels, size, headers, precompiled,
                                   gpu_targets, reads_python)

struct BuildResult {
  std::string file;          // in `dist` of the output folder
  double other_seconds = 0;  // of CPU, beside the compiles that can be cached
  std::uint64_t peak_memory = 0;
  Variables tools;
  int cache_hits = 0;
  int cache_misses = 0;
  Strings gpu_target_changes;                 // what the wrapper did to the project's own flags
  std::map<std::string, Strings> native_cpu;  // the sources of each option such as -march=native
  Observations observed;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BuildResult, file, other_seconds, peak_memory, tools, cache_hits,
                                   cache_misses, gpu_target_changes, native_cpu, observed)

/// An entry of `downloads`, which tebuild has fetched and checked.
struct FetchedFile {
  std::string url;
  std::string file;  // in the task's folder
  std::string to;    // from the top of the source, or empty
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FetchedFile, url, file, to)

struct BuildRequest : TargetPython {  // NOLINT(bugprone-exception-escape): moving a Json does not throw
  static constexpr const char* task = "build.builder.build";
  static constexpr Activity activity = Activity::build;
  using Result = BuildResult;
  std::string tools;  // this and the next four are paths of parts, or empty
  std::string compiler;
  std::string ccache;
  std::string nvcc;
  Strings cuda_libraries;
  std::string toolchain_identity;
  Variables ccache_env;
  std::string relay;  // the socket of a RelayRequest, or empty
  bool no_cache = false;
  bool has_own_mounts = false;  // perhaps, so the build may find what an earlier one left
  std::string run;              // the same for all builds of one command
  std::string label;            // for others that wait for a job slot
  int machine_jobs = 1;         // for all runs on the engine together
  int jobs = 1;
  int nvcc_threads = 1;
  std::uint64_t memory = 0;  // for the running compiles together; 0 for no such limit
  std::map<std::string, std::vector<std::uint64_t>> memory_levels;  // by the compile's name
  Strings sm;
  Strings ptx;
  bool rehearsal = false;  // nvcc generates no GPU code
  std::string directory;
  std::string distribution;  // "wheel" or "sdist"
  Variables env;
  Json settings;  // the recipe's keys of the `build` phase: see model::settings_for_build
  std::vector<FetchedFile> downloads;
  bool has_network = false;
  std::string expected_version;
  std::string libraries;       // the path of the part that `libraries` filled, or empty
  Strings libstdcxx_versions;  // the newest that may be linked dynamically
  bool strip = false;
  bool logs_links = false;         // notes the libraries of each link, for the repair
  bool needs_limited_api = false;  // the wheel is to serve later Pythons too
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BuildRequest, arch, python, python_program, emulator, site, image_site,
                                   tools, compiler, ccache, nvcc, cuda_libraries, toolchain_identity,
                                   ccache_env, relay, no_cache, has_own_mounts, run, label, machine_jobs,
                                   jobs, nvcc_threads, memory, memory_levels, sm, ptx, rehearsal, directory,
                                   distribution, env, settings, downloads, has_network, expected_version,
                                   libraries, libstdcxx_versions, strip, logs_links, needs_limited_api)

/// Reaches the remote cache for a build, whose own container then needs no network and no credentials. It
/// returns once it listens, and serves until its container is removed.
struct RelayRequest {
  static constexpr const char* task = "build.relay.start";
  static constexpr Activity activity = Activity::build;
  using Result = Done;
  std::string socket;
  std::string ccache;  // as in BuildRequest
  std::string remote_storage;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RelayRequest, socket, ccache, remote_storage)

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
  static constexpr const char* task = "build.slices.build_share";
  static constexpr Activity activity = Activity::build;
  using Result = SliceResult;
  BuildRequest build;
  int number = 0;  // from 1; with 0, it only lists the compiles
  int count = 1;
  std::vector<Strings> shares;         // the names of each slice's compiles, longest first
  std::map<std::string, int> threads;  // for the compiles that would end too late with one
  bool lacks_needs = false;            // a wheel that the row needs is not installed
  bool exports = false;                // copies the entries that it used to `ccache` of the output folder

  /// Only where there are shares.
  const Strings& own_share() const { return shares.at(static_cast<std::size_t>(number) - 1); }
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SliceRequest, build, number, count, shares, threads, lacks_needs, exports)

struct DownloaderResult {
  std::string package;  // this and the next are what the real build would make
  std::string version;
  Strings addresses;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DownloaderResult, package, version, addresses)

/// Starts a build without some variables, and notes what it asks for until it compiles.
struct DownloaderRequest {
  static constexpr const char* task = "build.downloader.watch";
  static constexpr Activity activity = Activity::build;
  using Result = DownloaderResult;
  BuildRequest build;
  Strings unset;
  bool hooks_may_fail = false;  // they usually have the network, which this container has not
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DownloaderRequest, build, unset, hooks_may_fail)

/// Hands the user the container of a task that failed, with its folder, variables and history.
struct ReopenRequest {
  static constexpr const char* task = "reopen.shell";
  static constexpr Activity activity = Activity::build;
  using Result = Done;
  std::string script;  // for the shell to run instead of reading its input
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ReopenRequest, script)

/// Sets the container up as for `build`, and hands it to the user.
struct ShellRequest {
  static constexpr const char* task = "build.builder.shell";
  static constexpr Activity activity = Activity::build;
  using Result = Done;
  BuildRequest build;
  Strings command;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ShellRequest, build, command)

}  // namespace tebuild::agent
