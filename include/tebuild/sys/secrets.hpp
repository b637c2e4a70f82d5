#pragma once

#include <string>
#include <string_view>

namespace tebuild::sys {

/// Hides the user and password of each URL. All other text stays, so this is safe for names.
std::string hide_passwords(std::string_view text);
/// Hides passwords, and the value of each variable that is named like a secret. Logs and messages use it.
std::string redact(std::string_view text);

}  // namespace tebuild::sys
