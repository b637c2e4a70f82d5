#pragma once

#include <string>
#include <vector>

#include "tebuild/repair/row.hpp"

namespace tebuild::repair {

/// A shipping key that cannot work for a row.
struct Refusal {
  Location where;
  std::string message;
  std::string fix;
};

/// All that can be known before compiling. It finds more once the row has what its builder image showed.
std::vector<Refusal> find_refusals(const Row& row);

}  // namespace tebuild::repair
