#pragma once

#include <string>
#include <vector>

#include "tebuild/agent/failure.hpp"
#include "tebuild/agent/tasks.hpp"
#include "tebuild/base/diagnostic.hpp"
#include "tebuild/verify/tested_wheel.hpp"

/// What the facts of a smoke test mean. docker/agent/test/ only reports what the loader and Python did.
namespace tebuild::verify {

/// What tebuild knows of a test, beside the agent's facts.
struct TestContext {
  std::string python_folder;  // of the test's own Python; "" if that is the system's
  std::string framework;
  std::string framework_folder;
  Strings cuda_folders;
  bool own_image = false;
  std::string image_name = "the row's image";
  std::string own_folder = "/opt/tebuild";  // has all that the test installed
  std::string import_error;                 // what a failed import printed
  /// If the facts' imports had `test.requires` and the hidden packages: how they went before, without these.
  std::vector<agent::ImportReport> first_imports;
};

struct LoadVerdict {
  Diagnostics findings;  // with the waivers applied
  std::size_t loaded = 0;
  Strings not_loaded;            // "path (reason)"
  std::size_t modules = 0;       // the extension modules that were imported
  std::size_t entry_points = 0;  // that were resolved
  Strings not_imported;          // "subject (reason)", for those of both that `not_loaded` does not have
  agent::ExtrasByModule left_to_extras;
};

/// The last of `wheels` is the one under test, and the others are those that it needs.
LoadVerdict judge_loading(const std::vector<TestedWheel>& wheels, const TestContext& context,
                          const agent::TestResult& facts);

}  // namespace tebuild::verify
