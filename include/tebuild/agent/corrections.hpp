#pragma once

#include "tebuild/agent/failure.hpp"

namespace tebuild::agent {

/// What decides which keys can help a build.
struct BuilderFacts {
  model::WheelKind kind = model::WheelKind::extension;
  bool has_old_glibc = false;  // because of its `manylinux`
};

/// The change to the release file that a failed build asks for, or "". `excerpt` has only the lines around
/// the error, since the rest of a log has probes that were free to fail.
std::string key_to_add(std::string_view headline, std::string_view excerpt, const BuilderFacts& builder = {});

}  // namespace tebuild::agent
