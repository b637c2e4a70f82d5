#include "tebuild/sys/url.hpp"

#include <algorithm>
#include <cctype>
#include <memory>

#include "tebuild/base/text.hpp"
#include "tebuild/sys/libcurl.hpp"

namespace tebuild::sys {
namespace {

std::string take_curl_text(char* text) {
  const std::unique_ptr<char, void (*)(void*)> owned(text, libcurl().free_text);
  return text == nullptr ? "" : text;
}

class UrlHandle {
 public:
  bool set(CURLUPart part, const char* text) {
    return libcurl().set_part(handle_.get(), part, text, 0) == CURLUE_OK;
  }

  std::string get(CURLUPart part, unsigned flags = 0) const {
    char* text = nullptr;
    libcurl().get_part(handle_.get(), part, &text, flags);
    return take_curl_text(text);
  }

 private:
  std::unique_ptr<CURLU, void (*)(CURLU*)> handle_{libcurl().new_url(), libcurl().free_url};
};

}  // namespace

std::string percent_encode(std::string_view text) {
  if (text.empty()) return {};  // a length of 0 would make libcurl look for a NUL
  return take_curl_text(libcurl().escape(libcurl().handle, text.data(), static_cast<int>(text.size())));
}

std::string percent_encode_path(std::string_view path) {
  return replace_all(percent_encode(path), "%2F", "/");
}

std::string percent_decode(std::string_view text) {
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const std::string digits(text.substr(i + 1, 2));
    const bool is_escape = text[i] == '%' && digits.size() == 2 &&
                           digits.find_first_not_of("0123456789abcdefABCDEF") == std::string::npos;
    plain += is_escape ? static_cast<char>(std::stoi(digits, nullptr, 16)) : text[i];
    if (is_escape) i += digits.size();
  }
  return plain;
}

bool is_plain_name(std::string_view text, std::string_view also) {
  return !text.empty() && std::ranges::all_of(text, [&](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains("-._", {&c, 1}) ||
           contains(also, {&c, 1});
  });
}

std::string origin_of(const std::string& url) {
  UrlHandle parsed;
  if (!parsed.set(CURLUPART_URL, url.c_str())) return {};
  return lowercase(parsed.get(CURLUPART_SCHEME) + "://" + parsed.get(CURLUPART_HOST) + ":" +
                   parsed.get(CURLUPART_PORT, CURLU_DEFAULT_PORT));
}

std::string resolve_url(const std::string& base, const std::string& location) {
  UrlHandle parsed;
  const bool valid = parsed.set(CURLUPART_URL, base.c_str()) && parsed.set(CURLUPART_URL, location.c_str());
  return valid ? parsed.get(CURLUPART_URL) : "";
}

std::string without_credentials(const std::string& url) {
  UrlHandle parsed;
  if (!parsed.set(CURLUPART_URL, url.c_str())) return {};
  parsed.set(CURLUPART_USER, nullptr);
  parsed.set(CURLUPART_PASSWORD, nullptr);
  return parsed.get(CURLUPART_URL);
}

std::string as_folder_url(const std::string& url) {
  return url.empty() || url.ends_with('/') ? url : url + "/";
}

}  // namespace tebuild::sys
