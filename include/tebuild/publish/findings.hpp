#pragma once

#include <string>

#include "tebuild/base/diagnostic.hpp"

namespace tebuild::publish {

/// `place` is a file, or a release such as "acme/demo@v1.0".
Diagnostic finding(Severity severity, const std::string& place, const std::string& rule,
                   const std::string& message, const std::string& fix = {});

/// Throws FindingsError if there is an error, and else shows the warnings. On GitHub Actions each is also
/// an annotation.
void stop_on_errors(const Diagnostics& findings);

}  // namespace tebuild::publish
