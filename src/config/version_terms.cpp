#include <fmt/core.h>

#include <algorithm>

#include "tebuild/config/file_reader.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/packaging/version.hpp"

namespace tebuild::config {
namespace {

Pattern read_version_pattern(FileReader& reader, const Node& node) {
  Pattern pattern{reader.text(node)};
  for (const std::string& piece : pattern.text.empty() ? Strings{""} : split(pattern.text, ',')) {
    const std::string_view clause = trim(piece);
    std::string_view bound = trim(without_prefix(clause, {">=", "<=", "!=", "==", ">", "<"}));
    const std::string op(trim(clause.substr(0, clause.size() - bound.size())));
    if (bound.ends_with(".*")) bound.remove_suffix(2);
    if (const std::optional<std::string> version = packaging::normalize_version(bound)) {
      pattern.clauses.push_back({op, *version});
    } else {
      reader.findings.error(node, "bad-value", fmt::format("\"{}\" is not a version or a comparison", clause),
                            R"(write it like 1.2.0, "<1.3" or ">=1.0,<1.3")");
    }
  }
  return pattern;
}

/// Plain numbers compare at their own precision, as for every other key, so `<=1.2` takes in 1.2.1 and
/// 1.2.0rc1 counts as 1.2.0. Any other bound compares as pip does.
bool version_satisfies(const std::string& version, const Pattern::Clause& clause) {
  const std::optional<packaging::Version> parsed = packaging::parse_version(version);
  std::weak_ordering order = std::weak_ordering::greater;
  if (parsed && packaging::is_dotted_number(clause.value)) {
    const auto precision = static_cast<int>(std::ranges::count(clause.value, '.')) + 1;
    order = packaging::compare_numbers(packaging::leading_numbers(parsed->release, precision),
                                       clause.value) <=> 0;
  } else if (parsed) {
    order = packaging::compare_versions(packaging::public_version(version), clause.value);
  }
  if (clause.op == "!=") return std::is_neq(order);
  if (std::is_eq(order)) return clause.op.empty() || clause.op.ends_with('=');
  return clause.op.starts_with(std::is_lt(order) ? '<' : '>');
}

bool holds_for_version(const Term& term, const std::string& version) {
  return std::ranges::any_of(term.patterns, [&](const Pattern& pattern) {
    return std::ranges::all_of(
        pattern.clauses, [&](const Pattern::Clause& clause) { return version_satisfies(version, clause); });
  });
}

}  // namespace

Term read_version_term(FileReader& reader, const Node::Field& field) {
  ReleaseFile& file = reader.file;
  Term term{field.key->text, {}, field.key};
  if (!reader.may_test_version) {
    reader.findings.error(*field.key, "unknown-key", "unknown key \"version\": no tuple has it",
                          "test the project's version in the `when` of a wheel or of an override");
    return term;
  }
  for (const Node* item : reader.items(*field.value))
    term.patterns.push_back(read_version_pattern(reader, *item));
  if (term.patterns.empty())
    reader.findings.error(*field.value, "bad-value", "this names no version", "give it a value");
  if (file.version_terms.empty() && reader.find_version) file.version = reader.find_version(file.project);
  term.holds = holds_for_version(term, file.version);
  return file.version_terms.emplace_back(std::move(term));
}

void require_assumed_version(const ReleaseFile& file, const std::string& version) {
  for (const Term& term : file.version_terms) {
    if (holds_for_version(term, version) == term.holds) continue;
    throw Error(fmt::format("{}:{}: the version turned out to be {}, for which this condition {}, but the "
                            "build was planned {}",
                            file.document.name(), file.document.locate(*term.node).line, version,
                            term.holds == true ? "does not hold" : "holds",
                            file.version.empty() ? "without knowing it" : "for " + file.version),
                "pass --expect-version " + version);
  }
}

}  // namespace tebuild::config
