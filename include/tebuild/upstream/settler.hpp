#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tebuild/matrix/run_values.hpp"
#include "tebuild/model/manifest.hpp"

namespace tebuild::upstream {

/// The options that bear on a run's values. They are read when a value is first needed.
struct SettlerInputs {
  const std::string* torch_index = nullptr;  // else TEBUILD_TORCH_INDEX
  const std::string* source = nullptr;
  const std::string* ref = nullptr;
  /// The builds that the command is about. It takes their values, since a day may have passed.
  std::function<std::vector<model::Manifest>()> builds;
};

/// Asks git and PyTorch's nightly index, each once.
std::shared_ptr<matrix::Settler> make_settler(SettlerInputs inputs = {});

/// The manifests in an output folder of `tebuild wheel`, oldest first.
std::vector<model::Manifest> builds_in(const fs::path& folder);

}  // namespace tebuild::upstream
