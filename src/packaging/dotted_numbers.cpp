#include "tebuild/packaging/dotted_numbers.hpp"

#include <algorithm>

namespace tebuild::packaging {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::size_t leading_digits(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::find_if_not(text, is_digit) - text.begin());
}

/// Removes the first number and its dot, and returns it without leading zeros. A suffix ends the version.
std::string_view take_number(std::string_view& version) {
  const std::size_t end = leading_digits(version);
  std::string_view number = version.substr(0, end);
  version = end < version.size() && version[end] == '.' ? version.substr(end + 1) : std::string_view();
  number.remove_prefix(std::min(number.find_first_not_of('0'), number.size()));
  return number;
}

}  // namespace

bool is_number(std::string_view text) { return !text.empty() && leading_digits(text) == text.size(); }

bool is_dotted_number(std::string_view text) {
  for (std::size_t dot = text.find('.'); dot != std::string_view::npos; dot = text.find('.')) {
    if (!is_number(text.substr(0, dot))) return false;
    text.remove_prefix(dot + 1);
  }
  return is_number(text);
}

int compare_numbers(std::string_view left, std::string_view right) {
  while (!left.empty() || !right.empty()) {
    const std::string_view a = take_number(left);
    const std::string_view b = take_number(right);
    if (a.size() != b.size()) return a.size() < b.size() ? -1 : 1;
    if (a != b) return a < b ? -1 : 1;
  }
  return 0;
}

bool numbers_less(std::string_view left, std::string_view right) { return compare_numbers(left, right) < 0; }

bool has_version_prefix(std::string_view version, std::string_view prefix) {
  return version.starts_with(prefix) && (version.size() == prefix.size() || version[prefix.size()] == '.');
}

std::string leading_numbers(std::string_view version, int count) {
  std::size_t end = 0;
  for (std::size_t start = 0; count > 0 && start < version.size(); --count, start = end + 1) {
    const std::size_t next = start + leading_digits(version.substr(start));
    if (next == start) break;
    end = next;
    if (end < version.size() && version[end] != '.') break;
  }
  return std::string(version.substr(0, end));
}

std::string with_patch(std::string_view version) {
  const bool lacks_patch = is_dotted_number(version) && std::ranges::count(version, '.') == 1;
  return std::string(version) + (lacks_patch ? ".0" : "");
}

}  // namespace tebuild::packaging
