#include "tebuild/packaging/wheel_name.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/base/error.hpp"
#include "tebuild/base/text.hpp"

namespace tebuild::packaging {
namespace {

constexpr std::string_view decimal_digits = "0123456789";

bool is_ascii_digit(char c) { return c >= '0' && c <= '9'; }
bool is_ascii_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_ascii_alnum(char c) { return is_ascii_digit(c) || is_ascii_letter(c); }

bool is_word_with(std::string_view text, std::string_view also) {
  return !text.empty() &&
         std::ranges::all_of(text, [&](char c) { return is_ascii_alnum(c) || also.find(c) != also.npos; });
}

bool is_python_tag(std::string_view tag) {
  return !tag.empty() && is_ascii_letter(tag[0]) && std::ranges::any_of(tag, is_ascii_digit);
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of(decimal_digits));
  text.remove_prefix(digits.size());
  return digits;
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

bool is_build_tag(std::string_view tag) { return is_word_with(tag, "_.") && is_ascii_digit(tag[0]); }

bool is_variant_label(std::string_view label) {
  return is_word_with(label, "_.") && lowercase(label) == label;
}

bool is_tag_set(std::string_view tags) {
  return !tags.empty() &&
         std::ranges::all_of(split(tags, '.'), [](const std::string& tag) { return is_word_with(tag, "_"); });
}

WheelName parse_wheel_name(std::string_view file_name) {
  const auto require = [&](bool holds, std::string_view otherwise) {
    if (holds) return;
    throw Error(fmt::format("\"{}\" is not a wheel name: {}", printable(file_name), otherwise),
                "name it NAME-VERSION[-BUILD]-PYTHON-ABI-PLATFORM[-LABEL].whl");
  };
  require(file_name.ends_with(".whl"), "it does not end in .whl");
  Strings parts = split(file_name.substr(0, file_name.size() - 4), '-');
  require(parts.size() >= 5 && parts.size() <= 7, "it must have five to seven parts between dashes");
  // Of six parts, the third is a build tag or a Python tag. Only the latter has letters and then a version.
  const bool has_label = parts.size() == 7 || (parts.size() == 6 && is_python_tag(parts[2]));
  std::string label;
  if (has_label) {
    label = parts.back();
    parts.pop_back();
    require(is_variant_label(label), "a variant's label has lowercase letters, digits, underscores and dots");
  }
  if (parts.size() == 6) require(is_build_tag(parts[2]), "a build tag starts with a digit");
  if (parts.size() == 5) parts.insert(parts.begin() + 2, "");
  WheelName name{parts[0], parts[1], parts[2], parts[3], parts[4], parts[5], label};
  require(is_distribution_name(name.name), "a name has letters, digits, dots and underscores");
  require(!contains(name.name, "__"), "pip refuses a name with two underscores in a row");
  require(is_word_with(name.version, "_.!+") && normalize_version(public_version(name.version)),
          "its second part is not a version");
  require(is_tag_set(name.python_tag) && is_tag_set(name.abi_tag) && is_tag_set(name.platform_tag),
          "a tag has letters, digits and underscores");
  return name;
}

std::string to_string(const WheelName& name) {
  return fmt::format("{}-{}{}{}-{}-{}-{}{}{}.whl", name.name, name.version, name.build_tag.empty() ? "" : "-",
                     name.build_tag, name.python_tag, name.abi_tag, name.platform_tag,
                     name.label.empty() ? "" : "-", name.label);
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

}  // namespace tebuild::packaging
