#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tebuild/agent/failure.hpp"
#include "tebuild/model/manifest.hpp"

namespace tebuild::pipeline {

enum class Result {
  built,
  rehearsed,
  unchanged,
  reused,
  tested,
  prebuilt,
  sliced,
  skipped,
  failed,
  not_started
};
constexpr auto enum_names(Result) {
  return std::array{"built",    "rehearsed", "unchanged", "reused", "tested",
                    "prebuilt", "sliced",    "skipped",   "failed", "not built"};
}

/// How one target of a run ended.
struct Outcome {
  model::Target target;
  Result result = Result::not_started;
  fs::path file;            // under its installable name
  fs::path rehearsed_file;  // a rehearsal's file in OUT; `file` is then a copy that ends with the run
  std::optional<model::Manifest> manifest;
  double seconds = 0;
  std::string rebuilt_because;                          // where it replaces an earlier wheel
  std::shared_ptr<const agent::Observations> observed;  // of its build, if this run began one

  // For one that failed or was not started:
  ExitCode code = ExitCode::ok;
  std::string cause;
  std::string message;
  std::string remedy;
  std::string excerpt;
  agent::ExtrasByModule left_to_extras;
  fs::path log;
  Strings shell;  // the command that opens its container as it was left

  bool is_ready() const { return result < Result::failed; }
  const fs::path& file_in_out() const { return rehearsed_file.empty() ? file : rehearsed_file; }
  /// In a slice, `file` is at most an earlier wheel for the targets that need it.
  bool has_own_file() const { return result < Result::sliced; }
};

Outcome failed_with(const model::Target& target, const std::exception& error);
/// Those of `outcomes` that `target` needs, directly or not.
std::vector<Outcome> needs_of(const model::Target& target, const std::vector<Outcome>& outcomes);
/// Their files, less any sdist.
std::vector<fs::path> wheels_of(const std::vector<Outcome>& outcomes);
ExitCode exit_code_of(const std::vector<Outcome>& outcomes);

}  // namespace tebuild::pipeline
