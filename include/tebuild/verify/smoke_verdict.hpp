#pragma once

#include <string>
#include <vector>

#include "tebuild/agent/tasks.hpp"
#include "tebuild/base/diagnostic.hpp"
#include "tebuild/verify/tested_wheel.hpp"

/// What the facts of a smoke test mean. docker/agent/test/ only reports what the loader did.
namespace tebuild::verify {

/// What tebuild knows of a test, beside the agent's facts.
struct TestContext {
  std::string python_folder;  // of the test's own Python; "" if that is the system's
  std::string framework;
  std::string framework_folder;
  Strings cuda_folders;
  bool own_image = false;
  std::string import_error;  // what a failed import printed
};

struct LoadVerdict {
  Diagnostics findings;  // with the waivers applied
  std::size_t loaded = 0;
  Strings not_loaded;  // "path (reason)"
};

/// The last of `wheels` is the one under test, and the others are those that it needs.
LoadVerdict judge_loading(const std::vector<TestedWheel>& wheels, const TestContext& context,
                          const agent::TestResult& facts);

}  // namespace tebuild::verify
