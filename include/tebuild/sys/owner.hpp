#pragma once

#include <string>
#include <string_view>

/// Marks what a run leaves about, so that the next one can clear up after a SIGKILL.
namespace tebuild::sys {

/// Names this process among all that ever ran on any machine. Safe in file and container names.
const std::string& owner_token();
/// True only for a process of this machine and process namespace that has certainly ended.
bool owner_is_gone(std::string_view token);

}  // namespace tebuild::sys
