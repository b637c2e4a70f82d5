#include <fmt/core.h>

#include "tebuild/config/file_reader.hpp"

namespace tebuild::config {
namespace {

Terms read_terms(FileReader& reader, const Node& node, bool may_name_wheel) {
  Terms terms;
  for (const auto& [name, value] : reader.fields(node, "a condition")) {
    Term term{
        may_name_wheel && name->text == "wheel" ? name->text : reader.file.spelling_of(name->text), {}, name};
    if (term.key.empty() && name->text == "version") {
      terms.push_back(read_version_term(reader, {name, value}));
      continue;
    }
    if (term.key.empty()) {
      reader.findings.error(*name, "unknown-key",
                            fmt::format("unknown key \"{}\": no tuple has it", name->text),
                            suggest(name->text, reader.file.key_names(), "the keys are"));
      continue;
    }
    for (const Node* item : value->is_null() ? std::vector{value} : reader.items(*value)) {
      const std::string text = item->is_null()              ? "none"
                               : reader.text(*item).empty() ? ""
                                                            : scalar_text(*item);
      const Pattern& pattern = term.patterns.emplace_back(
          parse_pattern(term.key, text, contains(reader.file.frameworks, term.key)));
      if (!pattern.problem.empty()) reader.findings.error(*item, "bad-value", pattern.problem, pattern.fix);
    }
    if (term.patterns.empty())
      reader.findings.error(*value, "bad-value", "this list is empty", "give it a value");
    terms.push_back(std::move(term));
  }
  return terms;
}

}  // namespace

Condition read_condition(FileReader& reader, const Node& node, bool may_name_wheel) {
  Condition condition{{}, &node};
  for (const Node* entry : reader.items(node)) {
    condition.alternatives.push_back(read_terms(reader, *entry, may_name_wheel));
  }
  return condition;
}

/// As everywhere, a list fans out: each of its values is required.
void read_require(FileReader& reader, const Node& section) {
  constexpr std::size_t most_requirements = 10'000;
  for (const Node* entry : reader.items(section)) {
    std::vector<Terms> combinations(1);
    for (const Term& term : read_terms(reader, *entry, false)) {
      if (reader.file.require.size() + combinations.size() * term.patterns.size() > most_requirements) {
        reader.findings.refuse(*entry, "limit", "`require` fans out past the limit of 10,000 tuples",
                               "require fewer");
      }
      std::vector<Terms> longer;
      for (const Terms& start : combinations) {
        for (const Pattern& pattern : term.patterns)
          longer.emplace_back(start).push_back({term.key, {pattern}, term.node});
      }
      combinations = std::move(longer);
    }
    for (Terms& terms : combinations) reader.file.require.push_back({std::move(terms), entry});
  }
}

}  // namespace tebuild::config
