#include "tebuild/model/templates.hpp"

#include <fmt/core.h>

#include "tebuild/model/sm.hpp"
#include "tebuild/model/spelling.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::model {
namespace {

/// Nothing for an unknown filter.
std::optional<std::string> apply_filter(std::string_view filter, const std::string& value) {
  if (filter == "nodots") return replace_all(value, ".", "");
  if (filter == "underscores") return replace_all(value, ".", "_");
  const bool comes_later = value.starts_with('<') && value.ends_with('>');
  if (filter == "major") return comes_later ? value : packaging::major_version(value);
  if (filter == "minor") return comes_later ? value : packaging::minor_version(value);
  if (filter == "upper") return uppercase(value);
  if (filter == "lower") return lowercase(value);
  if (filter == "dotted") {
    const std::optional<SmList> targets = parse_sm_list(value);
    return targets ? dotted(*targets) : value;
  }
  if (filter == "spaces") return replace_all(value, ";", " ");
  if (filter == "commas") return replace_all(value, ";", ",");
  return std::nullopt;
}

/// The length of the `{name|filter}` that starts `text`, or 0.
std::size_t placeholder_length(std::string_view text) {
  const std::size_t end = text.find_first_of("{}", 1);
  if (!text.starts_with('{') || end == std::string_view::npos || text[end] != '}') return 0;
  const std::string_view inside = text.substr(1, end - 1);
  return is_identifier(inside.substr(0, inside.find_first_of(".|"))) && !contains(inside, " ") ? end + 1 : 0;
}

}  // namespace

/// Placeholder i, with its filters, stands between the literals i and i + 1.
struct Template::Parsed {
  std::string text;
  Location where;
  Strings literals = {""};
  Strings names;
  std::vector<Strings> filters;
};

Template::Template(std::string text, Location where) {
  const auto parsed = std::make_shared<Parsed>(Parsed{std::move(text), std::move(where)});
  std::string_view rest = parsed->text;
  for (std::size_t open = rest.find('{'); open != std::string_view::npos; open = rest.find('{')) {
    const bool after_dollar = open > 0 && rest[open - 1] == '$';
    std::string& literal = parsed->literals.back() += rest.substr(0, open);
    rest.remove_prefix(open);
    std::size_t used = 1;
    if (after_dollar) {
      used = rest.starts_with("{{") ? 2 : 1;
      literal += rest.substr(0, used);
    } else if (const std::size_t length = placeholder_length(rest); length > 0) {
      used = length;
      const Strings words = split(rest.substr(1, length - 2), '|');
      parsed->names.push_back(words.front());
      parsed->filters.emplace_back(words.begin() + 1, words.end());
      parsed->literals.emplace_back();
    } else if (const std::size_t inner = placeholder_length(rest.substr(1));
               inner > 0 && rest.substr(inner + 1).starts_with('}')) {
      used = inner + 2;
      literal += rest.substr(1, inner);
    } else {
      literal += '{';
    }
    rest.remove_prefix(used);
  }
  parsed->literals.back() += rest;
  parsed_ = parsed;
}

const std::string& Template::text() const { return parsed_->text; }
const Location& Template::where() const { return parsed_->where; }
const Strings& Template::placeholders() const { return parsed_->names; }

std::optional<Error> Template::mistake() const {
  for (const Strings& filters : parsed_->filters) {
    for (const std::string& filter : filters) {
      if (apply_filter(filter, "")) continue;
      return Error(
          fmt::format("unknown filter \"{}\"", filter),
          "the filters are nodots, underscores, major, minor, upper, lower, dotted, spaces and commas");
    }
  }
  return std::nullopt;
}

std::optional<std::string> Template::try_expand(const Lookup& lookup) const {
  std::string result = parsed_->literals.front();
  for (std::size_t i = 0; i < parsed_->names.size(); ++i) {
    std::optional<std::string> value = lookup(parsed_->names[i]);
    if (!value) return std::nullopt;
    for (const std::string& filter : parsed_->filters[i])
      value = apply_filter(filter, *value).value_or(*value);
    result.append(*value).append(parsed_->literals[i + 1]);
  }
  return result;
}

std::string Template::expand_known(const Lookup& lookup) const {
  return *try_expand([&](std::string_view name) { return lookup(name).value_or(fmt::format("<{}>", name)); });
}

Lookup lookup_in(const Variables& values) {
  return [&values](std::string_view name) {
    const auto found = values.find(std::string(name));
    return found == values.end() ? std::nullopt : std::optional(found->second);
  };
}

std::string expand(const Template& text, const Variables& values) {
  if (const std::optional<Error> mistake = text.mistake()) throw Error(*mistake);
  for (const std::string& name : text.placeholders()) {
    if (values.contains(name)) continue;
    throw Error(fmt::format("\"{}\" uses {{{}}}, which this row does not have", text.text(), name),
                "give the row that key, or move the setting under `overrides:` with a `when:`");
  }
  return text.expand_known(values);
}

Strings expand_all(const Templates& texts, const Variables& values) {
  Strings expanded;
  for (const Template& text : texts) expanded.push_back(expand(text, values));
  return expanded;
}

Strings expand_all(const Strings& texts, const Variables& values) {
  return expand_all(Templates(texts.begin(), texts.end()), values);
}

std::vector<Strings> expand_all(const std::vector<Templates>& commands, const Variables& values) {
  std::vector<Strings> expanded;
  expanded.reserve(commands.size());
  for (const Templates& command : commands) expanded.push_back(expand_all(command, values));
  return expanded;
}

Variables expand_all(const TemplateMap& texts, const Variables& values) {
  Variables expanded;
  for (const auto& [name, text] : texts) expanded[name] = expand(text, values);
  return expanded;
}

Strings expand_known(const Templates& texts, const Variables& values) {
  Strings expanded;
  for (const Template& text : texts) expanded.push_back(text.expand_known(values));
  return expanded;
}

}  // namespace tebuild::model
