#pragma once

#include <string>

#include <optional>
#include <vector>
#include "tebuild/model/target.hpp"
#include "tebuild/wheel/libraries.hpp"
#include "tebuild/wheel/scan.hpp"

/// What the repair step does to a wheel. This folder decides, and docker/agent/repair carries it out.
namespace tebuild::repair {

/// A target, with what its builder image turned out to have.
struct Row {
  const model::Target& target;
  model::Variables names;          // its placeholders
  std::string cuda;                // "" for none
  std::string framework_version;   // "" for none
  Strings framework_pins;          // NAME==VERSION of the framework and all that it requires
  Strings cuda_pins;               // of NVIDIA's other packages that it was built against
  Strings fitted_pins;             // of those, the ones that were held down to what a core's frameworks bring
  std::string framework_of_users;  // for a core, the framework that it is loaded beside, or ""

  const model::Shipping& shipping() const { return target.recipe->shipping; }
  /// 0 for a row without CUDA.
  unsigned cuda_major() const;
  /// Empty for a row without a framework.
  wheel::FrameworkLibraries framework_libraries() const;
};

/// A shipping key that cannot work for a row.
struct Refusal {
  Location where;
  std::string message;
  std::string fix;
};

/// All that can be known before compiling. It finds more once the row has what its builder image showed.
std::vector<Refusal> find_refusals(const Row& row);

/// A wheel's Requires-Dist after `cuda_runtime`, `pin_torch` and `requires`. `own` is what the project wrote.
Strings repaired_requirements(const Row& row, Strings own, const wheel::Scan& scan);

/// Why no installer can have this requirement beside the row's framework, if that is so.
std::optional<std::string> contradiction(const Row& row, const std::string& requirement);

}  // namespace tebuild::repair
