#include "tebuild/matrix/evaluator.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "tebuild/config/waivers.hpp"
#include "tebuild/matrix/expansion.hpp"
#include "tebuild/model/names.hpp"

namespace tebuild::matrix {
namespace {

std::optional<std::string> derived_value(Evaluator& evaluator, const config::Derivation& derived,
                                         const model::Tuple& tuple, bool report) {
  const config::Case* chosen = evaluator.first_match(derived.cases, tuple);
  if (chosen == nullptr) return std::nullopt;
  const auto placeholders = [&](std::string_view name) -> std::optional<std::string> {
    return model::tuple_placeholder(
        tuple, name, name == "CXX11_ABI" ? evaluator.file.table.cxx11_abi(tuple) : std::nullopt);
  };
  std::optional<std::string> text = evaluator.evaluate(*chosen, tuple, placeholders, report);
  if (!text || !evaluator.file.knows(derived.key)) return text;
  if (text->empty() || *text == "none") return std::nullopt;
  model::Spelling spelling = evaluator.file.canonical(derived.key, *text);
  if (!spelling.problem.empty())
    evaluator.findings.error(*chosen->node, "bad-value", spelling.problem, spelling.fix);
  return std::move(spelling.text);
}

/// Adds the derived keys, and returns the tuple without those of users that follow from the rest,
/// which would only lengthen its id. A tuple's own value comes before a derived one.
model::Tuple add_derived(Evaluator& evaluator, model::Tuple& tuple, std::size_t& bytes) {
  model::Tuple identity = tuple;
  for (const config::Derivation& derived : evaluator.file.derive) {
    const bool has_own = has_root_key(tuple, derived.key);
    const std::optional<std::string> value = derived_value(evaluator, derived, tuple, !has_own);
    if (!value || (has_own && tuple.get(derived.key) != *value)) continue;
    bytes += 64 + value->size();
    tuple.set(derived.key, *value);
    if (model::is_known_key(derived.key)) {
      identity.set(derived.key, *value);
    } else {
      identity.erase(derived.key);
    }
  }
  return identity;
}

void collapse_equal_tuples(Expansion& expansion, Evaluator& evaluator) {
  std::vector<model::Target>& tuples = expansion.tuples;
  std::unordered_map<std::string_view, std::size_t> first_with_id(tuples.size());
  std::vector<bool> repeated(tuples.size());
  for (std::size_t i = 0; i < tuples.size(); ++i) {
    const auto [first, is_new] = first_with_id.emplace(tuples[i].id, i);
    if (is_new) continue;
    repeated[i] = true;
    const auto& ours = tuples[i].values.entries();
    const auto& theirs = tuples[first->second].values.entries();
    if (std::is_permutation(ours.begin(), ours.end(), theirs.begin(), theirs.end())) continue;
    evaluator.findings.error(*expansion.origins[i]->node, "duplicate-id",
                             fmt::format("two different tuples have the id {}", tuples[i].id),
                             "rename a key or a value");
  }
  std::size_t kept = 0;
  for (std::size_t i = 0; i < tuples.size(); ++i) {
    if (repeated[i]) continue;
    if (kept != i) tuples[kept] = std::move(tuples[i]);
    expansion.origins[kept++] = expansion.origins[i];
  }
  tuples.resize(kept);
  expansion.origins.resize(kept);
}

}  // namespace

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

bool has_root_key(const model::Tuple& tuple, std::string_view key) {
  return std::ranges::any_of(
      tuple.entries(), [&](const model::Tuple::Entry& entry) { return model::root_key(entry.first) == key; });
}

void derive_keys(Expansion& expansion, Evaluator& evaluator) {
  std::size_t bytes = 0;
  std::size_t done = 0;
  for (model::Target& tuple : expansion.tuples) {
    tuple.id = evaluator.file.derive.empty() ? model::row_id(tuple.values)
                                             : model::row_id(add_derived(evaluator, tuple.values, bytes));
    if (bytes / ++done * expansion.tuples.size() > config::limits::row_bytes) {
      evaluator.findings.refuse(*evaluator.file.derive.front().node, "limit",
                                "the rows would be larger than the limit of 1 GiB",
                                "derive less, or split the file");
    }
  }
  collapse_equal_tuples(expansion, evaluator);
}

model::Tuple without_derived(Evaluator& evaluator, model::Tuple tuple) {
  std::size_t bytes = 0;
  return add_derived(evaluator, tuple, bytes);
}

model::Target derive_tuple(Evaluator& evaluator, model::Tuple values) {
  std::size_t bytes = 0;
  std::string id = model::row_id(add_derived(evaluator, values, bytes));
  return {.id = std::move(id), .values = std::move(values)};
}

void derive_for_core(Evaluator& evaluator, model::Tuple& values) {
  for (const config::Derivation& derived : evaluator.file.derive) {
    if (derived.key == "python" || derived.key == model::default_framework().name ||
        has_root_key(values, derived.key))
      continue;
    if (std::optional<std::string> value = derived_value(evaluator, derived, values, false))
      values.set(derived.key, std::move(*value));
  }
}

}  // namespace tebuild::matrix
