#pragma once

#include <optional>
#include <string>

#include "tebuild/sys/process.hpp"

namespace tebuild::source {

/// Runs git on the repository that contains `folder`, whatever a hook's variables say, and returns its
/// output. Throws if git fails. `variables` are NAME=VALUE, and `input` is a file for stdin.
std::string git_output(const fs::path& folder, const Strings& arguments, const Strings& variables = {},
                       const fs::path& input = {});
/// The same, but the caller reads the exit status.
sys::ProcessResult run_git(const fs::path& folder, const Strings& arguments, const Strings& variables = {},
                           const fs::path& input = {});

/// The bytes of `file` at a git revision, or nothing if it was not there.
std::optional<std::string> file_at_revision(const fs::path& file, const std::string& revision);

}  // namespace tebuild::source
