#pragma once

#include <cstdint>
#include <string>

#include "tebuild/agent/failure.hpp"
#include "tebuild/agent/json.hpp"
#include "tebuild/agent/tasks/observations.hpp"
#include "tebuild/model/arch.hpp"
#include "tebuild/model/tuple.hpp"

/// The records that tasks of every kind share.
namespace tebuild::agent {

using model::Arch;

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
  Observations observed;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FailureReport, message, fix, refused, status, memory_kills,
                                   missing_requirements, observed)

/// How to ask a framework about itself. See model::Framework.
struct FrameworkProbe {
  std::string module;  // "" for none
  Variables expressions;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FrameworkProbe, module, expressions)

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

}  // namespace tebuild::agent
