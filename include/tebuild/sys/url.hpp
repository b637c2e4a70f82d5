#pragma once

#include <string>
#include <string_view>

namespace tebuild::sys {

/// Escapes all but letters, digits and `-._~`.
std::string percent_encode(std::string_view text);
/// Escapes like `percent_encode`, but keeps slashes.
std::string percent_encode_path(std::string_view path);
/// Undoes each `%XX`. A `+` stays, as it does in a path.
std::string percent_decode(std::string_view text);
/// Whether the text has only letters, digits, `-._` and the characters of `also`.
bool is_plain_name(std::string_view text, std::string_view also = {});

/// The URL's origin in lowercase, such as "https://host:443", or "" for text that is not an absolute URL.
std::string origin_of(const std::string& url);
/// Where a link or a `Location` header that came from `base` leads; "" if it is malformed.
std::string resolve_url(const std::string& base, const std::string& location);
/// The URL without its user and password, for messages and public pages, or "" for text that is not a URL.
std::string without_credentials(const std::string& url);
/// The URL with a slash at its end. An empty one stays empty.
std::string as_folder_url(const std::string& url);

}  // namespace tebuild::sys
