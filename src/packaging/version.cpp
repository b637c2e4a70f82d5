#include "tebuild/packaging/version.hpp"

#include <algorithm>
#include <cctype>

#include "tebuild/base/text.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::packaging {
namespace {

constexpr std::string_view version_separators = "-_.";

std::string take_integer(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  const std::size_t first = digits.find_first_not_of('0');
  return first == std::string_view::npos ? "0" : std::string(digits.substr(first));
}

/// Takes one of `marks`, if a digit follows it.
bool take_mark(std::string_view& text, std::string_view marks) {
  if (text.size() < 2 || !contains(marks, text.substr(0, 1)) || !is_number(text.substr(1, 1))) return false;
  text.remove_prefix(1);
  return true;
}

/// Takes a part such as "-rc.1", if one of `spellings` is next, and returns its number.
std::string take_phase(std::string_view& text, std::initializer_list<std::string_view> spellings) {
  const std::string_view rest = text.substr(text.find_first_of(version_separators) == 0 ? 1 : 0);
  for (const std::string_view spelling : spellings) {
    if (!rest.starts_with(spelling)) continue;
    text = rest.substr(spelling.size());
    take_mark(text, version_separators);
    return take_integer(text);
  }
  return "";
}

std::optional<Version> parse_public(std::string_view text) {
  if (text.starts_with('v')) text.remove_prefix(1);
  if (!is_number(text.substr(0, 1))) return std::nullopt;
  Version version{.release = take_integer(text)};
  if (take_mark(text, "!")) {
    version.epoch = version.release;
    version.release = take_integer(text);
  }
  while (take_mark(text, ".")) version.release += "." + take_integer(text);
  const auto take_pre = [&](const char* phase, std::initializer_list<std::string_view> spellings) {
    if (!version.pre_phase.empty()) return;
    version.pre_number = take_phase(text, spellings);
    if (!version.pre_number.empty()) version.pre_phase = phase;
  };
  take_pre("a", {"alpha", "a"});
  take_pre("b", {"beta", "b"});
  take_pre("rc", {"preview", "pre", "rc", "c"});
  version.post = take_mark(text, "-") ? take_integer(text) : take_phase(text, {"post", "rev", "r"});
  version.dev = take_phase(text, {"dev"});
  if (!text.empty()) return std::nullopt;
  return version;
}

std::optional<std::string> parse_local(std::string_view text) {
  Strings segments = split(replace_all(replace_all(text, "-", "."), "_", "."), '.');
  if (segments.empty()) return std::nullopt;
  for (std::string& segment : segments) {
    const auto is_alnum = [](unsigned char c) { return std::isalnum(c) != 0; };
    if (segment.empty() || !std::ranges::all_of(segment, is_alnum)) return std::nullopt;
    if (std::string_view digits = segment; is_number(digits)) segment = take_integer(digits);
  }
  return join(segments, ".");
}

/// Everything but the local version, as dotted numbers in the order in which they count.
Strings sort_key(const Version& version) {
  const bool is_plain_dev = version.post.empty() && !version.dev.empty();
  const std::string phase = version.pre_phase == "a"    ? "1."
                            : version.pre_phase == "b"  ? "2."
                            : version.pre_phase == "rc" ? "3."
                            : is_plain_dev              ? "0"
                                                        : "4";
  return {version.epoch, version.release, phase + version.pre_number,
          version.post.empty() ? "0" : "1." + version.post, version.dev.empty() ? "1" : "0." + version.dev};
}

std::weak_ordering compare_local_segments(const std::string& left, const std::string& right) {
  if (is_number(left) != is_number(right)) return is_number(left) <=> is_number(right);
  return (is_number(left) ? compare_numbers(left, right) : left.compare(right)) <=> 0;
}

}  // namespace

Version Version::without_local() const {
  Version result = *this;
  result.local.clear();
  return result;
}

std::weak_ordering Version::operator<=>(const Version& other) const {
  const Strings ours = sort_key(*this);
  const Strings theirs = sort_key(other);
  for (std::size_t i = 0; i < ours.size(); ++i) {
    if (const int order = compare_numbers(ours[i], theirs[i]); order != 0) return order <=> 0;
  }
  const Strings left = split(local, '.');
  const Strings right = split(other.local, '.');
  return std::lexicographical_compare_three_way(left.begin(), left.end(), right.begin(), right.end(),
                                                compare_local_segments);
}

std::optional<Version> parse_version(std::string_view text) {
  const std::string lower = lowercase(trim(text));
  std::optional<Version> version = parse_public(public_version(lower));
  if (!version || !contains(lower, "+")) return version;
  const std::optional<std::string> local = parse_local(local_version(lower));
  if (!local) return std::nullopt;
  version->local = *local;
  return version;
}

std::string to_string(const Version& version) {
  const auto part = [](const char* mark, const std::string& text) { return text.empty() ? "" : mark + text; };
  return (version.epoch == "0" ? "" : version.epoch + "!") + version.release + version.pre_phase +
         version.pre_number + part(".post", version.post) + part(".dev", version.dev) +
         part("+", version.local);
}

std::optional<std::string> normalize_version(std::string_view text) {
  const std::optional<Version> version = parse_version(text);
  return version ? std::optional(to_string(*version)) : std::nullopt;
}

std::weak_ordering compare_versions(std::string_view left, std::string_view right) {
  const std::optional<Version> first = parse_version(left);
  const std::optional<Version> second = parse_version(right);
  if (first && second) return *first <=> *second;
  return first || second ? first.has_value() <=> second.has_value() : left <=> right;
}

std::string public_version(std::string_view text) { return std::string(text.substr(0, text.find('+'))); }

std::string local_version(std::string_view text) {
  const std::size_t plus = text.find('+');
  return plus == std::string_view::npos ? "" : std::string(text.substr(plus + 1));
}

}  // namespace tebuild::packaging
