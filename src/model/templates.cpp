#include "tebuild/model/templates.hpp"

#include <fmt/core.h>

#include "tebuild/base/error.hpp"
#include "tebuild/model/sm.hpp"
#include "tebuild/model/spelling.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::model {
namespace {

std::string apply_filter(std::string_view filter, std::string_view value) {
  if (filter == "nodots") return replace_all(value, ".", "");
  if (filter == "underscores") return replace_all(value, ".", "_");
  const bool is_stand_in = value.starts_with('<') && value.ends_with('>');  // for a value that comes later
  if (is_stand_in && (filter == "major" || filter == "minor")) return std::string(value);
  if (filter == "major") return packaging::major_version(value);
  if (filter == "minor") return packaging::minor_version(value);
  if (filter == "upper") return uppercase(value);
  if (filter == "lower") return lowercase(value);
  if (filter == "dotted") {
    const std::optional<SmList> targets = parse_sm_list(value);
    return targets ? dotted(*targets) : std::string(value);
  }
  if (filter == "spaces") return replace_all(value, ";", " ");
  if (filter == "commas") return replace_all(value, ";", ",");
  throw Error(ExitCode::failed, fmt::format("unknown filter \"{}\"", filter),
              "the filters are nodots, underscores, major, minor, upper, lower, dotted, spaces and commas");
}

/// The length of the `{name|filter}` that starts `text`, or 0.
std::size_t placeholder_length(std::string_view text) {
  const std::size_t end = text.find_first_of("{}", 1);
  if (!text.starts_with('{') || end == std::string_view::npos || text[end] != '}') return 0;
  const std::string_view inside = text.substr(1, end - 1);
  return is_identifier(inside.substr(0, inside.find_first_of(".|"))) && !contains(inside, " ") ? end + 1 : 0;
}

std::string evaluate_placeholder(std::string_view inside, const Lookup& lookup) {
  const std::size_t bar = inside.rfind('|');
  if (bar == std::string_view::npos) return lookup(inside);
  const Strings parts = split(inside, '|');
  std::string value = lookup(parts[0]);
  for (std::size_t i = 1; i < parts.size(); ++i) value = apply_filter(parts[i], value);
  return value;
}

}  // namespace

std::string expand_with(std::string_view text, const Lookup& lookup) {
  std::string result;
  for (std::size_t open = text.find('{'); open != std::string_view::npos; open = text.find('{')) {
    const bool after_dollar = open > 0 && text[open - 1] == '$';
    result += text.substr(0, open);
    text.remove_prefix(open);
    std::size_t used = 1;
    if (after_dollar) {
      used = text.starts_with("{{") ? 2 : 1;
      result += text.substr(0, used);
    } else if (const std::size_t length = placeholder_length(text); length > 0) {
      used = length;
      result += evaluate_placeholder(text.substr(1, length - 2), lookup);
    } else if (const std::size_t inner = placeholder_length(text.substr(1));
               inner > 0 && text.substr(inner + 1).starts_with('}')) {
      used = inner + 2;
      result += text.substr(1, inner);
    } else {
      result += '{';
    }
    text.remove_prefix(used);
  }
  return result.append(text);
}

std::string expand(std::string_view text, const Variables& values) {
  return expand_with(text, [&](std::string_view name) {
    const auto found = values.find(std::string(name));
    if (found != values.end()) return found->second;
    throw Error(ExitCode::failed, fmt::format("\"{}\" uses {{{}}}, which this row does not have", text, name),
                "give the row that key, or move the setting under `overrides:` with a `when:`");
  });
}

Strings placeholders_in(std::string_view text) {
  Strings names;
  expand_with(text, [&](std::string_view name) {
    names.emplace_back(name);
    return std::string();
  });
  return names;
}

}  // namespace tebuild::model
