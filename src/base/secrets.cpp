#include "tebuild/base/secrets.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <vector>

#include "tebuild/base/text.hpp"

namespace tebuild {
namespace {

/// Shorter values, such as "1" or "true", would match all over a log.
constexpr std::size_t shortest_secret = 8;
constexpr std::size_t npos = std::string_view::npos;

/// `before` is the text in front of an equals sign.
bool names_secret(std::string_view before, bool is_in_url = false) {
  const std::string name = replace_all(uppercase(before.substr(before.find_last_of("?&|= ") + 1)), "-", "_");
  const auto endings = {"TOKEN",  "SECRET",     "PASSWORD",    "PASSWD",    "_KEY",
                        "APIKEY", "CREDENTIAL", "CREDENTIALS", "SIGNATURE", "AUTHORIZATION"};
  return (is_in_url && contains(Strings{"SIG", "KEY", "AUTH", "PASS"}, name)) ||
         std::ranges::any_of(endings, [&](const char* end) { return name.ends_with(end); });
}

/// `url` is what follows "://". A slash that follows no port number is part of a password that lacks escapes.
std::string_view user_of(std::string_view url) {
  std::string_view authority = url.substr(0, url.find('/'));
  const std::size_t colon = authority.rfind(':');
  if (!contains(authority, "@") && colon != npos && !authority.ends_with(']') &&
      authority.find_first_not_of("0123456789", colon + 1) < authority.find_first_of("|?#"))
    authority = url.substr(0, url.find('/', url.find('@')));
  const std::size_t end = authority.rfind('@');
  return url.substr(0, end == npos ? 0 : end);
}

/// The parts of `text` to hide, in order. ccache puts its attributes after a bar.
std::vector<std::string_view> secrets_in_urls(std::string_view text, const char* ends = " \t\n\"'") {
  std::vector<std::string_view> secrets;
  for (std::size_t at = 0; (at = text.find("://")) != npos;) {
    const bool is_ssh = text.substr(0, at).ends_with("ssh");  // whose user's name is no token
    text.remove_prefix(at + 3);
    std::string_view url = text.substr(0, text.find_first_of(ends));
    if (const std::string_view user = user_of(url); !user.empty() && (!is_ssh || contains(user, ":"))) {
      secrets.push_back(user);
      url.remove_prefix(user.size());
    }
    for (std::size_t sign = 0; (sign = url.find('=')) < url.find("://");) {
      const bool is_secret = names_secret(url.substr(0, sign), true);
      url.remove_prefix(sign + 1);
      if (!is_secret) continue;
      secrets.push_back(url.substr(0, url.find_first_of("&|#")));
      url.remove_prefix(secrets.back().size());
    }
    text.remove_prefix(static_cast<std::size_t>(url.data() - text.data()));
  }
  return secrets;
}

/// Each text to look for, with its replacement.
using Masks = std::vector<std::pair<std::string, std::string>>;

/// A short secret is masked only after its name, and only an argument's: many variables are like `X_KEY=1`.
void add_masks(std::string_view word, bool is_argument, Masks& masks) {
  // In running text a quote ends a URL, but here it is part of the password, which may be shown in a shell's
  // quotes.
  for (const std::string_view secret : secrets_in_urls(word, " ")) {
    if (secret.find_first_of("\"'") != npos) {
      masks.emplace_back(secret, "***");
      masks.emplace_back(replace_all(secret, "'", "'\\''"), "***");
    }
    const std::size_t colon = secret.find(':');
    if (colon != npos && secret.size() > colon + shortest_secret)
      masks.emplace_back(secret.substr(colon + 1), "***");
  }
  for (std::size_t sign = word.find('='); sign != npos; sign = word.find('=', sign + 1)) {
    if (!names_secret(word.substr(0, sign))) continue;
    const std::string_view rest = word.substr(sign + 1);
    const std::string name(word.substr(sign - 3, 4));
    for (const std::string_view value :
         {rest, rest.substr(0, rest.find_first_of("&|")), rest.substr(0, rest.find_first_of("&| "))}) {
      if (value.size() >= shortest_secret) {
        masks.emplace_back(value, "***");
      } else if (is_argument && !value.empty()) {
        masks.emplace_back(name + std::string(value), name + "***");
      }
    }
  }
}

Masks own_masks() {
  Masks masks;
  for (char** entry = environ; *entry != nullptr; ++entry) add_masks(*entry, false, masks);
  std::ifstream arguments("/proc/self/cmdline");
  for (std::string word; std::getline(arguments, word, '\0');) add_masks(word, true, masks);
  return masks;
}

}  // namespace

std::string hide_passwords(std::string_view text) {
  std::string result;
  const char* shown = text.begin();
  for (const std::string_view secret : secrets_in_urls(text)) {
    result.append(shown, secret.begin()).append("***");
    shown = secret.end();
  }
  return result.append(shown, text.end());
}

std::string redact(std::string_view text) {
  static const Masks masks = own_masks();
  std::string result(text);
  for (const auto& [secret, mask] : masks) result = replace_all(result, secret, mask);
  return hide_passwords(result);
}

bool has_password(std::string_view text) { return !secrets_in_urls(text, " ").empty(); }

}  // namespace tebuild
