#include "tebuild/model/wheel_name.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/base/error.hpp"
#include "tebuild/base/text.hpp"

namespace tebuild::model {
namespace {

constexpr std::string_view decimal_digits = "0123456789";
constexpr std::string_view name_separators = "-_.";

bool is_ascii_digit(char c) { return c >= '0' && c <= '9'; }
bool is_ascii_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_ascii_alnum(char c) { return is_ascii_digit(c) || is_ascii_letter(c); }

bool is_word_with(std::string_view text, std::string_view also) {
  return !text.empty() &&
         std::ranges::all_of(text, [&](char c) { return is_ascii_alnum(c) || also.find(c) != also.npos; });
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of(decimal_digits));
  text.remove_prefix(digits.size());
  return digits;
}

std::string without_leading_zeros(std::string_view digits) {
  const std::size_t first = digits.find_first_not_of('0');
  return first == digits.npos ? "0" : std::string(digits.substr(first));
}

bool take_mark_and_digit(std::string_view& text, std::string_view marks) {
  if (text.size() < 2 || marks.find(text[0]) == marks.npos || !is_ascii_digit(text[1])) return false;
  text.remove_prefix(1);
  return true;
}

/// Takes a part such as "-rc.1", if one of `spellings` is next, and returns it as `label` and a number.
std::string take_phase(std::string_view& text, std::string_view label,
                       std::initializer_list<std::string_view> spellings) {
  const std::string_view rest = text.substr(text.find_first_of(name_separators) == 0 ? 1 : 0);
  for (const std::string_view spelling : spellings) {
    if (!rest.starts_with(spelling)) continue;
    text = rest.substr(spelling.size());
    take_mark_and_digit(text, name_separators);
    return std::string(label) + without_leading_zeros(take_digits(text));
  }
  return "";
}

std::optional<std::string> normalize_public(std::string_view text) {
  if (text.starts_with('v')) text.remove_prefix(1);
  if (text.empty() || !is_ascii_digit(text[0])) return std::nullopt;
  std::string result = without_leading_zeros(take_digits(text));
  if (take_mark_and_digit(text, "!")) {
    result = (result == "0" ? "" : result + "!") + without_leading_zeros(take_digits(text));
  }
  while (take_mark_and_digit(text, ".")) result += "." + without_leading_zeros(take_digits(text));

  std::string pre = take_phase(text, "a", {"alpha", "a"});
  if (pre.empty()) pre = take_phase(text, "b", {"beta", "b"});
  if (pre.empty()) pre = take_phase(text, "rc", {"preview", "pre", "rc", "c"});
  result += pre;
  result += take_mark_and_digit(text, "-") ? ".post" + without_leading_zeros(take_digits(text))
                                           : take_phase(text, ".post", {"post", "rev", "r"});
  result += take_phase(text, ".dev", {"dev"});
  if (!text.empty()) return std::nullopt;
  return result;
}

std::optional<std::string> normalize_local(std::string_view text) {
  Strings segments = split(replace_all(replace_all(text, "-", "."), "_", "."), '.');
  if (segments.empty()) return std::nullopt;
  for (std::string& segment : segments) {
    if (!is_word_with(segment, "")) return std::nullopt;
    if (std::ranges::all_of(segment, is_ascii_digit)) segment = without_leading_zeros(segment);
  }
  return join(segments, ".");
}

/// "cu13", "cu130" and "cuda13x" all mean 13; "cu92" means 9.
void add_cuda_claims(std::string_view text, std::vector<unsigned>& majors) {
  for (std::size_t at = text.find("cu"); at != text.npos; at = text.find("cu", at + 1)) {
    if (at > 0 && is_ascii_letter(text[at - 1])) continue;
    std::string_view rest = text.substr(at + (text.substr(at).starts_with("cuda") ? 4 : 2));
    const std::string_view digits = take_digits(rest);
    if (digits.size() < 2 || digits.size() > 3 || digits[0] == '0') continue;
    const auto major =
        static_cast<unsigned>(std::stoi(std::string(digits.substr(0, digits[0] >= '7' ? 1 : 2))));
    if (std::ranges::find(majors, major) == majors.end()) majors.push_back(major);
  }
}

}  // namespace

bool is_distribution_name(std::string_view name) {
  return is_word_with(name, name_separators) && is_ascii_alnum(name.front()) && is_ascii_alnum(name.back());
}

bool is_build_tag(std::string_view tag) { return is_word_with(tag, "_.") && is_ascii_digit(tag[0]); }

bool is_tag_set(std::string_view tags) {
  return !tags.empty() &&
         std::ranges::all_of(split(tags, '.'), [](const std::string& tag) { return is_word_with(tag, "_"); });
}

WheelName parse_wheel_name(std::string_view file_name) {
  const auto require = [&](bool holds, std::string_view otherwise) {
    if (holds) return;
    throw Error(ExitCode::failed, fmt::format("\"{}\" is no wheel name: {}", printable(file_name), otherwise),
                "name it NAME-VERSION[-BUILD]-PYTHON-ABI-PLATFORM.whl");
  };
  require(file_name.ends_with(".whl"), "it does not end in .whl");
  Strings parts = split(file_name.substr(0, file_name.size() - 4), '-');
  require(parts.size() == 5 || parts.size() == 6, "it must have five or six parts between dashes");
  if (parts.size() == 6) require(is_build_tag(parts[2]), "a build tag starts with a digit");
  if (parts.size() == 5) parts.insert(parts.begin() + 2, "");
  WheelName name{parts[0], parts[1], parts[2], parts[3], parts[4], parts[5]};
  require(is_distribution_name(name.name), "a name has letters, digits, dots and underscores");
  require(is_word_with(name.version, "_.!+") && normalize_version(public_version(name.version)),
          "its second part is no version");
  require(is_tag_set(name.python_tag) && is_tag_set(name.abi_tag) && is_tag_set(name.platform_tag),
          "a tag has letters, digits and underscores");
  return name;
}

std::string to_string(const WheelName& name) {
  return fmt::format("{}-{}{}{}-{}-{}-{}.whl", name.name, name.version, name.build_tag.empty() ? "" : "-",
                     name.build_tag, name.python_tag, name.abi_tag, name.platform_tag);
}

std::string normalize_name(std::string_view name) {
  std::string result;
  for (const char c : lowercase(name)) {
    const bool separates = name_separators.find(c) != name_separators.npos;
    if (!separates || !result.ends_with('_')) result += separates ? '_' : c;
  }
  return result;
}

std::optional<std::string> normalize_version(std::string_view version) {
  const std::string text = lowercase(trim(version));
  std::optional<std::string> release = normalize_public(public_version(text));
  if (!release || !contains(text, "+")) return release;
  const std::optional<std::string> local = normalize_local(local_version(text));
  if (!local) return std::nullopt;
  return *release + "+" + *local;
}

std::string public_version(std::string_view version) {
  return std::string(version.substr(0, version.find('+')));
}

std::string local_version(std::string_view version) {
  const std::size_t plus = version.find('+');
  return plus == version.npos ? "" : std::string(version.substr(plus + 1));
}

NameClaims claims_of(const WheelName& name) {
  NameClaims claims;
  const std::string local = lowercase(local_version(name.version));
  add_cuda_claims(normalize_name(name.name), claims.cuda_majors);
  add_cuda_claims(local, claims.cuda_majors);
  if (contains(local, "cxx11abitrue") || contains(local, "cxx11abi1")) claims.cxx11_abi = true;
  if (contains(local, "cxx11abifalse") || contains(local, "cxx11abi0")) claims.cxx11_abi = false;
  return claims;
}

}  // namespace tebuild::model
