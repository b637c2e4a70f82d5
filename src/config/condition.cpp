#include "tebuild/config/condition.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/model/framework.hpp"
#include "tebuild/model/nightly.hpp"
#include "tebuild/model/sm.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::config {
namespace {

std::string_view comparison_at_start(std::string_view text) {
  for (const std::string_view op : {">=", "<=", "!=", "==", ">", "<"}) {
    if (text.starts_with(op)) return op;
  }
  return {};
}

bool covers(std::string_view key, const std::string& wanted, const std::string& value) {
  if (wanted == value) return true;
  if (wanted == model::newest_nightly && key == model::default_framework().name)
    return model::is_nightly(value);
  if (key == "sm") {
    const std::optional<model::SmList> targets = model::parse_sm_list(wanted);
    return targets && model::parse_sm_list(value).value_or(model::SmList()).includes(*targets);
  }
  if (key == "python" && wanted.ends_with('t')) {
    return value.ends_with('t') && packaging::minor_version(wanted) == packaging::minor_version(value);
  }
  if (model::framework_named(key).name == key && packaging::with_patch(value) == wanted) return true;
  return packaging::is_dotted_number(wanted) && packaging::has_version_prefix(value, wanted);
}

bool clause_holds(const Pattern::Clause& clause, std::string_view key, const std::string* value) {
  if (clause.op == "*") return value != nullptr;
  if (clause.op == "none") return value == nullptr || *value == "none";
  if (clause.op == "!=") return value == nullptr || !covers(key, clause.value, *value);
  if (value == nullptr) return false;
  if (clause.op.empty() || clause.op == "==") return covers(key, clause.value, *value);
  if (*value == model::newest_nightly && key == model::default_framework().name)
    return clause.op.starts_with('>');
  // Compared at the bound's own precision, so that <=2.9 takes in 2.9.1.
  const auto precision = static_cast<int>(std::ranges::count(clause.value, '.')) + 1;
  const std::string numbers = packaging::leading_numbers(*value, precision);
  if (numbers.empty()) return false;
  const int order = packaging::compare_numbers(numbers, clause.value);
  return order == 0 ? clause.op.ends_with('=') : (order < 0) == clause.op.starts_with('<');
}

}  // namespace

Pattern parse_pattern(std::string_view key, std::string_view text, bool is_framework) {
  if (text == "*" || text == "none") return {std::string(text), {{std::string(text), ""}}};
  Pattern pattern;
  Strings shown;
  for (const std::string& piece :
       comparison_at_start(text).empty() ? Strings{std::string(text)} : split(text, ',')) {
    const std::string_view op = comparison_at_start(trim(piece));
    const auto spell = is_framework ? model::canonical_framework : model::canonical;
    const model::Spelling bound = spell(key, op.empty() ? piece : trim(trim(piece).substr(op.size())));
    const bool orders = op.starts_with('<') || op.starts_with('>');
    if (!bound.problem.empty()) {
      pattern.problem = bound.problem;
      pattern.fix = bound.fix;
    } else if (orders && (key == "sm" || !packaging::is_dotted_number(bound.text))) {
      pattern.problem = fmt::format("{} compares only versions", op);
      pattern.fix = "list the values instead";
    }
    pattern.clauses.push_back({std::string(op), bound.text});
    shown.push_back(std::string(op) + bound.text);
  }
  pattern.text = join(shown, ",");
  return pattern;
}

bool matches(const Pattern& pattern, std::string_view key, const std::string* value) {
  return std::ranges::all_of(pattern.clauses,
                             [&](const Pattern::Clause& clause) { return clause_holds(clause, key, value); });
}

bool matches(const Term& term, const model::Tuple& tuple, const std::string* wheel) {
  if (term.holds) return *term.holds;
  const std::string* value = term.key == "wheel" ? wheel : tuple.find(term.key);
  return std::ranges::any_of(term.patterns,
                             [&](const Pattern& pattern) { return matches(pattern, term.key, value); });
}

bool matches(const Terms& terms, const model::Tuple& tuple, const std::string* wheel) {
  return std::ranges::all_of(terms, [&](const Term& term) { return matches(term, tuple, wheel); });
}

bool matches(const Condition& condition, const model::Tuple& tuple, const std::string* wheel) {
  return condition.alternatives.empty() ||
         std::ranges::any_of(condition.alternatives,
                             [&](const Terms& terms) { return matches(terms, tuple, wheel); });
}

std::string describe(const Terms& terms) {
  Strings words;
  for (const Term& term : terms) {
    Strings texts;
    for (const Pattern& pattern : term.patterns) texts.push_back(pattern.text);
    const bool compares = !texts.empty() && !comparison_at_start(texts.front()).empty();
    words.push_back(term.key + (compares ? "" : "=") + join(texts, "|"));
  }
  return join(words, " ");
}

}  // namespace tebuild::config
