#pragma once

#include <string>
#include <string_view>

namespace tebuild::github {

/// Escapes all but letters, digits, `-._~` and the characters of `keep`.
std::string percent_encode(std::string_view text, std::string_view keep = {});
/// "https://host:port" in lowercase, or "" for what is no absolute URL.
std::string origin_of(std::string_view url);
/// Where a `Location` header that came from `base` leads.
std::string resolve_url(std::string_view base, std::string_view location);
/// The `rel="next"` target of a `Link` header, or "".
std::string next_page(std::string_view link_header);

}  // namespace tebuild::github
