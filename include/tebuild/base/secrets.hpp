#pragma once

#include <string>
#include <string_view>

namespace tebuild {

/// Hides the user and password of each URL, and its parameters that are named like a secret. All other text
/// stays, so this is safe for names.
std::string hide_passwords(std::string_view text);
/// Also hides the secrets among this process's variables and arguments. Logs and messages use it.
std::string redact(std::string_view text);
bool has_password(std::string_view text);

}  // namespace tebuild
