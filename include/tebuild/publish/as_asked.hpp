#pragma once

#include <string>

#include "tebuild/publish/wheel_set.hpp"

/// Which differences between a build's record and what is asked for now the publishing commands accept.
namespace tebuild::publish {

/// Compares the built wheels of a set with the release file, its lock file, the source, the package indexes
/// and the wheels that they need. `mismatch` is the severity of what --allow-mismatch allows.
Diagnostics check_built_as_asked(const matrix::ReleaseMatrix& release, const WheelSet& set,
                                 Severity mismatch);

/// Compares a published build with today's target, and adds to `findings`. False if it is out of date.
bool is_published_as_asked(const matrix::ReleaseMatrix& release, const model::Target& target,
                           const model::Manifest& published, const std::string& label, Diagnostics& findings);

/// How the settings of a published build differ from today's, or nothing where that cannot be told. A row
/// that `--set` made may have overrides that none of the file's own rows has.
std::optional<model::Differences> other_settings(const matrix::ReleaseMatrix& release,
                                                 const model::Manifest& published);

}  // namespace tebuild::publish
