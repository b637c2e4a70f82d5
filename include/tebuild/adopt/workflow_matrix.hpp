#pragma once

#include <map>
#include <string>
#include <vector>

#include "tebuild/base/diagnostic.hpp"
#include "tebuild/model/sm.hpp"
#include "tebuild/model/tuple.hpp"

namespace tebuild::adopt {

/// One row of a workflow's matrix, with the workflow's own keys and spellings.
struct WorkflowRow {
  model::Tuple values;  // objects and arrays as their leaves: `host.os`
  Strings labels;       // of its runner, where they are known
};

struct WorkflowMatrix {
  std::vector<WorkflowRow> rows;
  std::string runner_key;  // which `runs-on` reads
  model::SmList gpus;      // from a variable such as TORCH_CUDA_ARCH_LIST
  std::string gpus_origin;
  Diagnostics left_out;
  /// A `not-carried-over` warning at each key, without its message and fix.
  std::map<std::string, Diagnostic> key_places;
};

/// The matrix of `job`; without one, that of the Linux job with the most keys that tebuild knows.
WorkflowMatrix read_workflow_matrix(const fs::path& workflow, const std::string& job);

/// The key of tebuild's that a workflow's key stands for, or "".
std::string meaning_of(std::string_view key);
/// Whether a value names Windows, macOS or musl.
bool names_other_system(std::string_view value);

}  // namespace tebuild::adopt
