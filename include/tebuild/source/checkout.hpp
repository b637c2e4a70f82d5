#pragma once

#include <memory>
#include <string>

#include "tebuild/source/exclusions.hpp"
#include "tebuild/sys/files.hpp"

/// A source as it was at a git ref. The user's working tree and repository are left as they are.
namespace tebuild::source {

struct Checkout {
  std::shared_ptr<const sys::TemporaryFolder> folder;
  fs::path source;  // in that folder
};

/// The top of the repository that contains `source`, which need not exist any more. Empty if there is none.
fs::path repository_around(const fs::path& source);
/// Whether that repository has the ref, or one that it is a submodule of.
bool has_ref(const fs::path& source, const std::string& ref);

/// Checks the ref out below `scratch`, with its submodules. Throws if it has no such source.
Checkout check_out(const fs::path& source, const std::string& ref, const ExclusionRules& rules,
                   const fs::path& scratch);

}  // namespace tebuild::source
