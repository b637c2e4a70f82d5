#pragma once

#include "tebuild/matrix/spec.hpp"

namespace tebuild::matrix {

/// The rules whose findings leave a file readable.
const Strings& waivable_rules();

/// In the file's order, and without those that `waive:` or a `# tebuild: waive RULE` comment waives.
Diagnostics unwaived(const Spec& spec, Diagnostics findings);

}  // namespace tebuild::matrix
