#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tebuild/config/node_reader.hpp"
#include "tebuild/model/tuple.hpp"

namespace tebuild::config {

/// What a key's value should be: `2.11` (by prefix; `sm` by membership), `>=2.9,<2.12`, `!=cpu`,
/// `*` for any value, or `none` for no such key.
struct Pattern {
  struct Clause {
    std::string op;  // "" for a plain value
    std::string value;
  };
  std::string text;  // canonical
  std::vector<Clause> clauses;
  std::string problem;
  std::string fix;
};

Pattern parse_pattern(std::string_view key, std::string_view text, bool is_framework = false);
/// `value` is null for a tuple without the key.
bool matches(const Pattern& pattern, std::string_view key, const std::string* value);

/// One key, and patterns of which one must match.
struct Term {
  std::string key;
  std::vector<Pattern> patterns;
  const Node* node = nullptr;
  std::optional<bool> holds;  // for a term on the project's version, which is the same for every tuple
};
using Terms = std::vector<Term>;

/// `wheel` is the value of the key `wheel`, where the tuple is a wheel's row.
bool matches(const Term& term, const model::Tuple& tuple, const std::string* wheel = nullptr);
bool matches(const Terms& terms, const model::Tuple& tuple, const std::string* wheel = nullptr);
std::string describe(const Terms& terms);

/// A `when:`: a mapping whose keys must all match, or a list of which one must. Empty, it always holds.
struct Condition {
  std::vector<Terms> alternatives;
  const Node* node = nullptr;
};

bool matches(const Condition& condition, const model::Tuple& tuple, const std::string* wheel = nullptr);

}  // namespace tebuild::config
