#include "tebuild/matrix/expansion.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/model/names.hpp"
#include "tebuild/model/nightly.hpp"
#include "tebuild/packaging/version.hpp"

namespace tebuild::matrix {
namespace {

Strings shared_keys(const model::Target& tuple) {
  Strings keys;
  if (tuple.shares_python()) keys.emplace_back("python");
  if (tuple.shares_framework()) keys.push_back(tuple.framework().name);
  std::erase_if(keys, [&](const std::string& key) { return !tuple.values.has(key); });
  return keys;
}

}  // namespace

std::string sharing_group(Evaluator& evaluator, const model::Target& tuple) {
  model::Tuple values = without_derived(evaluator, tuple.values);
  for (const std::string& key : shared_keys(tuple)) values.set(key, "any");
  return model::row_id(values);
}

model::Target lowest_tuple(Evaluator& evaluator, const std::vector<model::Target>& served) {
  model::Tuple values = without_derived(evaluator, served.front().values);
  for (const std::string& key : shared_keys(served.front())) {
    for (const model::Target& tuple : served) {
      const std::string& theirs = tuple.values.get(key);
      const bool is_lower = values.get(key) == model::newest_nightly ||
                            std::is_lt(packaging::compare_versions(theirs, values.get(key)));
      if (is_lower && theirs != model::newest_nightly) values.set(key, theirs);
    }
  }
  return derive_tuple(evaluator, std::move(values));
}

void check_shared_overrides(Evaluator& evaluator, const config::WheelEntry& wheel, const model::Target& row) {
  const auto is_for_the_build = [](const model::RecipeKey* key) {
    return key->name != "shared_by" && key->name != "waive" && !key->name.starts_with("test.");
  };
  for (const config::Override& change : wheel.overrides) {
    const auto key = std::ranges::find_if(change.keys, is_for_the_build);
    if (key == change.keys.end() || change.when.node == nullptr || matches(change.when, row.values)) continue;
    const auto tuple = std::ranges::find_if(
        row.served, [&](const model::Target& one) { return matches(change.when, one.values); });
    if (tuple == row.served.end()) continue;
    evaluator.findings.warning(
        *change.when.node, "matches-nothing",
        fmt::format("`{}` has no effect for {}, whose wheel is built on {}", (*key)->name,
                    model::shared_values(*tuple), model::shared_values(row)),
        "give it to the lowest tuple too, or add `shared_by: []` to this override for a wheel of its own");
  }
}

}  // namespace tebuild::matrix
