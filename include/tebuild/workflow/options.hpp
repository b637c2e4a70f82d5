#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tebuild::workflow {

/// One choice about a workflow, which is also a flag of `tebuild workflow`.
struct OptionInfo {
  std::string name;
  std::string value_name;  // the value's name in the help, or its choices, as in "release|tag"
  std::string help;
  std::string default_value;
  /// Returns how to correct a value that cannot work, or "" for a valid one.
  std::string (*check)(const std::string& value) = nullptr;
};
const std::vector<OptionInfo>& known_options();

/// The choices that were made, by name, and the release `file`, relative to the repository. A workflow
/// records its own, so that it can be checked and written again with no flags, and so that one release file
/// can have several workflows.
using WorkflowOptions = std::map<std::string, std::string>;

/// The value that was chosen for an option, or else its default.
std::string option(const WorkflowOptions& options, const std::string& name);
/// Throws a usage error for a value that cannot work.
void require_valid(const WorkflowOptions& options);

/// The comment that starts a generated workflow.
std::string header_of(const WorkflowOptions& options);
/// The comment that starts a backfill's workflow, which has the options of the release's.
std::string backfill_header();
/// The options in a workflow's header, or nothing if tebuild did not write it. `origin` names it in errors.
std::optional<WorkflowOptions> recorded_options(std::string_view workflow, const std::string& origin);

/// Whether --install is an action, OWNER/NAME@COMMIT, as opposed to a script or a pip requirement.
bool is_action(const std::string& install);
bool is_script(const std::string& install);

}  // namespace tebuild::workflow
