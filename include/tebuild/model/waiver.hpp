#pragma once

#include <string>
#include <vector>

#include "tebuild/base/text.hpp"

namespace tebuild::model {

/// One entry of `waive`.
struct Waiver {
  std::string rule;
  Strings match;  // patterns for symbols and files; without any, the whole rule is waived

  bool operator==(const Waiver&) const = default;
};
using Waivers = std::vector<Waiver>;

}  // namespace tebuild::model
