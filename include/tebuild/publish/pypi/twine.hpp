#pragma once

#include <filesystem>
#include <string>

namespace tebuild::publish {

void require_twine();

/// twine reads the credentials itself. An empty `upload_url` leaves the address to it as well. Throws an
/// Error that names the cause, and never shows a password.
void twine_upload(const std::filesystem::path& file, const std::string& upload_url);

}  // namespace tebuild::publish
