#include "tebuild/packaging/requirement.hpp"

#include <algorithm>
#include <cctype>

#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::packaging {
namespace {

bool is_name_separator(char c) { return c == '-' || c == '_' || c == '.'; }
bool is_name_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || is_name_separator(c);
}

std::string_view leading_name(std::string_view text) {
  return text.substr(0, std::ranges::find_if_not(text, is_name_character) - text.begin());
}

/// Whether the release numbers of `candidate`, padded with zeros, start with the first `count` of `prefix`.
bool starts_with_release(const Version& candidate, const Version& prefix, std::size_t count) {
  const int numbers = static_cast<int>(count);
  return candidate.epoch == prefix.epoch && compare_numbers(leading_numbers(candidate.release, numbers),
                                                            leading_numbers(prefix.release, numbers)) == 0;
}

bool pip_takes(const Specifier& clause) {
  const auto& [op, version] = clause;
  if (version.find_first_of(" \t;)") != std::string::npos) return false;
  if (op == "===") return true;
  const bool matches_exactly = op == "==" || op == "!=";
  const bool is_prefix = version.ends_with(".*");
  const std::optional<Version> bound = parse_version(version.substr(0, version.size() - (is_prefix ? 2 : 0)));
  if (!bound) return false;
  if (is_prefix)
    return matches_exactly && !bound->is_prerelease() && bound->post.empty() && bound->local.empty();
  return matches_exactly || (bound->local.empty() && (op != "~=" || contains(bound->release, ".")));
}

std::optional<Specifier> parse_specifier(std::string_view text) {
  for (const std::string_view op : {"===", "==", "!=", "<=", ">=", "~=", "<", ">"}) {
    if (!text.starts_with(op)) continue;
    const Specifier clause{std::string(op), std::string(trim(text.substr(op.size())))};
    return pip_takes(clause) ? std::optional(clause) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

bool is_distribution_name(std::string_view name) {
  return !name.empty() && leading_name(name) == name && !is_name_separator(name.front()) &&
         !is_name_separator(name.back());
}

std::string normalize_name(std::string_view name, char separator) {
  std::string result;
  for (const char c : lowercase(name)) {
    if (!is_name_separator(c) || !result.ends_with(separator)) result += is_name_separator(c) ? separator : c;
  }
  return result;
}

std::optional<std::vector<Specifier>> parse_specifiers(std::string_view text) {
  Strings clauses = split(trim(text), ',');
  if (clauses.size() > 1 && clauses.back().empty()) clauses.pop_back();
  std::vector<Specifier> specifiers;
  for (const std::string& clause : clauses) {
    const std::optional<Specifier> specifier = parse_specifier(trim(clause));
    if (!specifier) return std::nullopt;
    specifiers.push_back(*specifier);
  }
  return specifiers;
}

bool Specifier::allows(const Version& candidate) const {
  if (op == "===") return lowercase(version) == to_string(candidate);
  const bool is_prefix = version.ends_with(".*");
  const std::optional<Version> bound = parse_version(version.substr(0, version.size() - (is_prefix ? 2 : 0)));
  if (!bound) return false;
  const Version plain = bound->local.empty() ? candidate.without_local() : candidate;
  const std::size_t numbers = split(bound->release, '.').size();
  if (op == "==" || op == "!=")
    return (is_prefix ? starts_with_release(plain, *bound, numbers) : plain == *bound) == (op == "==");
  if (op == "~=") return plain >= *bound && starts_with_release(plain, *bound, numbers - 1);
  if (op == "<=") return plain <= *bound;
  if (op == ">=") return plain >= *bound;
  // <2.9 leaves out 2.9rc1, and >2.9 leaves out 2.9.post1.
  const bool same_release =
      plain.epoch == bound->epoch && compare_numbers(plain.release, bound->release) == 0;
  if (op == "<") return plain < *bound && !(same_release && plain.is_prerelease() && !bound->is_prerelease());
  return plain > *bound && !(same_release && !plain.post.empty() && bound->post.empty());
}

bool Requirement::allows(const Version& candidate) const {
  return std::ranges::all_of(specifiers, [&](const Specifier& one) { return one.allows(candidate); });
}

std::optional<Requirement> parse_requirement(std::string_view text) {
  text = trim(text);
  const std::string_view name = leading_name(text);
  if (!is_distribution_name(name) || text.find_first_of("\r\n") != std::string_view::npos)
    return std::nullopt;
  Requirement requirement{.name = normalize_name(name)};
  text = trim(text.substr(name.size()));
  if (text.starts_with('[')) {
    const std::size_t end = text.find(']');
    if (end == std::string_view::npos) return std::nullopt;
    for (const std::string& extra : split(trim(text.substr(1, end - 1)), ',')) {
      if (!is_distribution_name(trim(extra))) return std::nullopt;
      requirement.extras.push_back(normalize_name(trim(extra)));
    }
    text = trim(text.substr(end + 1));
  }
  if (text.starts_with('@')) {
    // A URL may contain a semicolon, so its marker starts only after a blank.
    text = trim(text.substr(1));
    requirement.url = text.substr(0, text.find_first_of(" \t"));
    text = trim(text.substr(requirement.url.size()));
    if (requirement.url.empty() || !(text.empty() || text.starts_with(';'))) return std::nullopt;
  }
  const std::size_t semicolon = text.find(';');
  const auto marker =
      semicolon == std::string_view::npos ? Marker() : parse_marker(text.substr(semicolon + 1));
  text = trim(text.substr(0, semicolon));
  if (text.starts_with('(') && text.ends_with(')')) text = text.substr(1, text.size() - 2);
  const auto specifiers = parse_specifiers(text);
  if (!marker || !specifiers) return std::nullopt;
  requirement.marker = *marker;
  requirement.specifiers = *specifiers;
  return requirement;
}

std::string to_string(const Requirement& requirement) {
  Strings clauses;
  for (const auto& [op, version] : requirement.specifiers) clauses.push_back(op + version);
  std::ranges::sort(clauses);
  return requirement.name + (requirement.extras.empty() ? "" : "[" + join(requirement.extras, ",") + "]") +
         (requirement.url.empty() ? join(clauses, ",") : " @ " + requirement.url) +
         (requirement.marker.empty() ? "" : " ; " + to_string(requirement.marker));
}

std::string requirement_name(std::string_view text) {
  text = trim(text);
  const std::string_view name = leading_name(text);
  const bool is_location = text.find_first_of(":/+", name.size()) == name.size();
  return is_location ? "" : normalize_name(name);
}

}  // namespace tebuild::packaging
