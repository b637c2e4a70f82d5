#include "tebuild/github/url.hpp"

#include <fmt/core.h>

#include <cctype>

#include "tebuild/base/text.hpp"

namespace tebuild::github {

std::string percent_encode(std::string_view text, std::string_view keep) {
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (std::isalnum(byte) != 0 || contains("-._~", {&c, 1}) || contains(keep, {&c, 1})) {
      encoded += c;
    } else {
      encoded += fmt::format("%{:02X}", byte);
    }
  }
  return encoded;
}

std::string origin_of(std::string_view url) {
  const std::size_t scheme_end = url.find("://");
  if (scheme_end == std::string_view::npos || url.find_first_of("/?#") < scheme_end) return {};
  return lowercase(url.substr(0, url.find_first_of("/?#", scheme_end + 3)));
}

std::string resolve_url(std::string_view base, std::string_view location) {
  std::string target(location);
  if (!origin_of(target).empty()) return target;
  if (target.starts_with("//")) return std::string(base.substr(0, base.find("//"))) + target;
  if (target.starts_with('/')) return origin_of(base) + target;
  base = base.substr(0, base.find_first_of("?#"));
  return std::string(base.substr(0, base.rfind('/') + 1)) + target;
}

std::string next_page(std::string_view link_header) {
  for (const std::string& link : split(link_header, '<')) {
    const std::size_t end = link.find('>');
    if (end != std::string::npos && contains(link.substr(end), "rel=\"next\"")) return link.substr(0, end);
  }
  return {};
}

}  // namespace tebuild::github
