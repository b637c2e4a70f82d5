#pragma once

#include <map>
#include <set>
#include <string>

#include "tebuild/publish/index/fit.hpp"

namespace tebuild::publish {

/// The options of `which` that describe a machine. What is left empty is read from this one.
struct MachineOptions {
  std::string python;                             // a version, or a program to ask
  std::map<std::string, std::string> frameworks;  // a version, or "none"
  std::string cuda;
  Strings gpus;  // names or SMs, or "none"
  std::string driver;
  std::string arch;
  std::string glibc;
};

/// Python is asked only about `frameworks`, since importing one takes seconds. Throws for wrong usage.
Machine find_machine(const MachineOptions& options, const std::set<std::string>& frameworks);

/// "Python 3.12 on x86_64, glibc 2.36, torch 2.11.0 for CUDA 13.0, sm_90, driver 580"
std::string describe(const Machine& machine);

}  // namespace tebuild::publish
