#pragma once

#include <string>
#include <string_view>

/// Names the owner of a run's containers and files, so that the next run can clear up after a SIGKILL.
namespace tebuild::sys {

/// A token that no other process on any machine ever has. It is safe in file and container names.
const std::string& owner_token();
/// Whether the token's process has certainly ended. One of another machine or namespace never counts.
bool owner_is_gone(std::string_view token);

}  // namespace tebuild::sys
