#include "tebuild/matrix/evaluator.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/config/waivers.hpp"

namespace tebuild::matrix {

bool Evaluator::holds(const config::Condition& condition, const model::Tuple& row, const std::string* wheel) {
  if (!matches(condition, row, wheel)) return false;
  matched.insert(condition.node);
  return true;
}

const config::Case* Evaluator::first_match(const std::vector<config::Case>& cases, const model::Tuple& row,
                                           const std::string* wheel) {
  const auto found =
      std::ranges::find_if(cases, [&](const config::Case& one) { return holds(one.when, row, wheel); });
  return found != cases.end() ? &*found : nullptr;
}

std::optional<std::string> Evaluator::evaluate(const config::Case& chosen, const model::Tuple& row,
                                               const model::Lookup& placeholders, bool report) {
  std::string missing;
  std::size_t bytes = 0;
  const auto lookup = [&](std::string_view name) {
    std::optional<std::string> value = placeholders(name);
    if (!value) missing = name;
    if (value && (bytes += value->size()) > config::limits::text_bytes) {
      findings.refuse(*chosen.node, "limit", "this expands past the limit of 64 KiB",
                      "use fewer placeholders");
    }
    return value;
  };
  if (std::optional<std::string> text = chosen.text.try_expand(lookup)) return text;
  const bool is_known = !file.spelling_of(missing).empty() ||
                        contains(model::tuple_placeholders(), missing) || missing == "wheel";
  if (report && is_known) {
    findings.error(*chosen.node, "missing-value", fmt::format("some rows have no {{{}}}", missing),
                   fmt::format("add a `when:` that leaves out rows such as {}", model::describe(row)));
  }
  return std::nullopt;
}

void Evaluator::stop_on_errors(const Strings& tolerated) const {
  Diagnostics errors = unwaived(file, findings.all());
  std::erase_if(errors, [&](const Diagnostic& finding) {
    return finding.severity != Severity::error || contains(tolerated, finding.rule);
  });
  if (!errors.empty()) throw FindingsError(std::move(errors));
}

}  // namespace tebuild::matrix
