#pragma once

#include <string>
#include <vector>

#include "tebuild/builder/options.hpp"

namespace tebuild::builder {

struct HostCheck {
  /// `limited` stops only some builds, and `skipped` follows an earlier lack.
  enum class Result { ok, limited, lacking, skipped };
  std::string name;
  Result result = Result::ok;
  std::string detail;
  std::string fix;
};

/// Tries what a build needs, in real containers. `arch` chooses among the remote engines.
std::vector<HostCheck> examine_host(const EngineOptions& options, const std::string& arch);
std::string describe(const std::vector<HostCheck>& checks, bool as_json);

}  // namespace tebuild::builder
