#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "tebuild/matrix/expansion.hpp"
#include "tebuild/model/names.hpp"

namespace tebuild::matrix {
namespace {

std::optional<std::string> derived_value(Spec& spec, const Derivation& derived, const model::Tuple& tuple,
                                         bool report) {
  const Case* chosen = first_match(derived.cases, tuple);
  if (chosen == nullptr) return std::nullopt;
  const auto placeholders = [&](std::string_view name) -> std::optional<std::string> {
    if (name == "CXX11_ABI" && !tuple.has("cxx11_abi") && spec.table.has_old_abi(tuple)) return "FALSE";
    return model::tuple_placeholder(tuple, name);
  };
  std::optional<std::string> text = evaluate(spec, *chosen, tuple, placeholders, report);
  if (!text || !model::is_known_key(derived.key)) return text;
  if (text->empty() || *text == "none") return std::nullopt;
  model::Spelling spelling = model::canonical(derived.key, *text);
  if (!spelling.problem.empty())
    spec.document.error(*chosen->node, "bad-value", spelling.problem, spelling.fix);
  return std::move(spelling.text);
}

/// Adds the derived keys, and returns the tuple without those of users that follow from the rest,
/// which would only lengthen its id. A tuple's own value comes before a derived one.
model::Tuple add_derived(Spec& spec, model::Tuple& tuple, std::size_t& bytes) {
  model::Tuple identity = tuple;
  for (const Derivation& derived : spec.derive) {
    const bool has_own = has_root_key(tuple, derived.key);
    const std::optional<std::string> value = derived_value(spec, derived, tuple, !has_own);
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

void collapse_equal_tuples(Expansion& expansion) {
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
    expansion.spec->document.error(*expansion.origins[i]->node, "duplicate-id",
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

bool has_root_key(const model::Tuple& tuple, std::string_view key) {
  return std::any_of(tuple.entries().begin(), tuple.entries().end(),
                     [&](const model::Tuple::Entry& entry) { return model::root_key(entry.first) == key; });
}

const Case* first_match(const std::vector<Case>& cases, const model::Tuple& row, const std::string* wheel) {
  const auto found = std::find_if(cases.begin(), cases.end(),
                                  [&](const Case& one) { return matches(one.when, row, wheel); });
  return found != cases.end() ? &*found : nullptr;
}

std::optional<std::string> evaluate(Spec& spec, const Case& chosen, const model::Tuple& row,
                                    const Placeholders& placeholders, bool report) {
  std::string missing;
  std::size_t bytes = 0;
  const auto lookup = [&](std::string_view name) {
    std::optional<std::string> value = placeholders(name);
    if (!value) missing = name;
    if (value && (bytes += value->size()) > limits::text_bytes) {
      spec.document.refuse(*chosen.node, "limit", "this expands past the limit of 64 KiB",
                           "use fewer placeholders");
    }
    return std::move(value).value_or("");
  };
  try {
    std::string text = model::expand_with(chosen.text, lookup);
    if (missing.empty()) return text;
  } catch (const FindingsError&) {
    throw;
  } catch (const Error&) {
    return std::nullopt;  // an unknown filter, which was reported when the file was read
  }
  const bool is_known = !spec.spelling_of(missing).empty() ||
                        contains(model::computed_placeholders(), missing) || missing == "wheel";
  if (report && is_known) {
    spec.document.error(*chosen.node, "missing-value", fmt::format("some rows have no {{{}}}", missing),
                        fmt::format("add a `when:` that leaves out rows such as {}", model::describe(row)));
  }
  return std::nullopt;
}

void derive_keys(Expansion& expansion) {
  Spec& spec = *expansion.spec;
  std::size_t bytes = 0;
  std::size_t done = 0;
  for (model::Target& tuple : expansion.tuples) {
    tuple.id = spec.derive.empty() ? model::row_id(tuple.values)
                                   : model::row_id(add_derived(spec, tuple.values, bytes));
    if (bytes / ++done * expansion.tuples.size() > limits::row_bytes) {
      spec.document.refuse(*spec.derive.front().node, "limit",
                           "the rows would be larger than the limit of 1 GiB",
                           "derive less, or split the file");
    }
  }
  collapse_equal_tuples(expansion);
}

void derive_for_core(Spec& spec, model::Tuple& values) {
  for (const Derivation& derived : spec.derive) {
    if (derived.key == "python" || derived.key == "torch" || has_root_key(values, derived.key)) continue;
    if (std::optional<std::string> value = derived_value(spec, derived, values, false))
      values.set(derived.key, std::move(*value));
  }
}

}  // namespace tebuild::matrix
