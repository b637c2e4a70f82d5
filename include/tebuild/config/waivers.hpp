#pragma once

#include "tebuild/config/node_reader.hpp"
#include "tebuild/config/release_file.hpp"

namespace tebuild::config {

/// The rules whose findings leave a file readable.
const Strings& waivable_rules();

/// An item of `waive` that is for wheels: a rule, or `{rule: R, match: [PATTERN]}`.
model::Waiver read_wheel_waiver(NodeReader& reader, const Node& item);

/// In the file's order, and without those that `waive:` or a `# tebuild: waive RULE` comment waives.
Diagnostics unwaived(const ReleaseFile& file, Diagnostics findings);

}  // namespace tebuild::config
