#pragma once

#include <functional>
#include <optional>
#include <string>

#include "tebuild/environment/options.hpp"
#include "tebuild/model/target.hpp"

namespace tebuild::pipeline {

enum class GpuTest { automatic, always, never };
constexpr auto enum_names(GpuTest) { return std::array{"auto", "always", "never"}; }

/// Share `number` of `count`, from 1. Number 0 only lists the files.
struct Slice {
  int number = 1;
  int count = 1;
};

/// What is built, and how.
struct BuildOptions {
  environment::EngineOptions engines;
  std::string out = "dist";
  std::string source;
  std::string ref;
  std::string release_tag;      // of --missing
  std::string release_version;  // that it or `ref` stands for, if any
  std::optional<model::Method> method;
  std::string torch_index;
  std::string expected_version;
  std::string remote_cache;  // ccache's remote storage
  GpuTest gpu_test = GpuTest::automatic;
  std::string timeout;
  std::optional<Slice> slice;  // compile only this share, and make no wheel
  /// For a dry run that plans each row for another machine than this one.
  std::function<model::Arch(const model::Target&)> assumed_engine;
  int jobs = 0;
  int parallel = 0;
  int keep_failed = 3;  // how many containers of failed rows may stay
  bool rehearse = false;
  bool proves_sdists = false;       // by rehearsing a build from each
  bool adds_requirements = true;    // tries again with those that the backend asks for
  bool stops_without_cuda = false;  // does not compile what CMake has configured without CUDA
  bool watches_downloads = false;   // an offline build gets a proxy, which notes addresses and answers 404
  bool keeps_rejected = true;       // sets a file aside that a check or a test refuses
  bool keep_going = false;
  bool rebuild = false;
  bool no_cache = false;
  bool skip_smoke_test = false;
  bool locked = false;
  bool reuse_needs = false;
  bool timings = false;

  // For `tebuild test`:
  bool only_tests = false;            // nothing is built, so no compiler is installed
  bool here = false;                  // in a virtual environment of this machine, with no engine
  bool system_site_packages = false;  // which also has the packages of the Python that it is made from
  std::string runner;                 // the entry of `test.runners` that this machine stands for
};

/// "90" and "90m" are minutes; "45s" and "5h" work too. Nothing is 0.
double timeout_seconds(const std::string& text);
/// "2/8" or "list". Nothing for "".
std::optional<Slice> parse_slice(const std::string& text);

}  // namespace tebuild::pipeline
