#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "tebuild/lint/checks.hpp"
#include "tebuild/model/names.hpp"
#include "tebuild/model/spelling.hpp"

namespace tebuild::lint {
namespace {

using model::Target;

void report_same_asset(const config::ReleaseFile& file, config::Findings& findings, const Target& first,
                       const Target& second, const std::string& name) {
  Strings differing;
  for (const Target* side : {&first, &second}) {
    for (const auto& [key, value] : side->values.entries()) {
      if (first.values.get(key) != second.values.get(key) && !contains(differing, key))
        differing.push_back(key);
    }
  }
  const bool same_wheel = first.recipe->name == second.recipe->name;
  const auto can_be_shared = [&](const std::string& key) {
    const bool is_derived =
        !model::is_known_key(key) && std::ranges::count(file.derive, key, &config::Derivation::key) > 0;
    return key == "python" || key == first.framework().name || is_derived;
  };
  Strings shared = second.recipe->shared_by;
  for (const std::string& key : {std::string("python"), first.framework().name}) {
    if (contains(differing, key) && !contains(shared, key)) shared.push_back(key);
  }
  const std::string or_share =
      shared != second.recipe->shared_by && std::ranges::all_of(differing, can_be_shared)
          ? fmt::format("; if one wheel serves both, set `shared_by: [{}]`", join(shared, ", "))
          : "";
  findings.add(
      Severity::error, second.recipe->place_of("asset"), "duplicate-asset",
      fmt::format("{} and {} have one asset name: {}", first.id, second.id, name),
      same_wheel
          ? fmt::format("they differ in {}: put that in `asset`, `local_version` or `package`, or drop one{}",
                        listed(differing), or_share)
          : "give each wheel a `package` or an `asset` of its own");
}

/// `python-version` is a fine axis of a bare matrix, but a build would ignore it.
void check_workflow_spellings(const matrix::Expansion& expansion, config::Findings& findings) {
  Strings keys = expansion.file->frameworks;
  keys.insert(keys.end(), {"python", model::default_framework().name, "cuda"});
  for (const std::string& key : keys) {
    for (const std::string& other : {key + "-version", key + "_version"}) {
      for (std::size_t i = 0; i < expansion.tuples.size(); ++i) {
        const model::Tuple& tuple = expansion.tuples[i].values;
        if (tuple.has(key) || !tuple.has(other)) continue;
        findings.error(expansion.origin_of(i, other), "misspelt-key",
                       fmt::format("a build does not read \"{}\"", other),
                       fmt::format("call it \"{}\"", key));
        break;
      }
    }
  }
}

}  // namespace

void check_names(const matrix::Expansion& expansion, const Positions& targets, config::Findings& findings) {
  constexpr int most_reported = 20;
  const config::ReleaseFile& file = *expansion.file;
  if (!file.has_wheels()) return;
  check_workflow_spellings(expansion, findings);
  std::vector<bool> asked(expansion.wheels.size());
  for (const std::size_t position : targets) asked[position] = true;
  std::unordered_map<std::string, std::size_t> first_with_name;
  int reported = 0;
  for (std::size_t i = 0; i < expansion.wheels.size() && reported < most_reported; ++i) {
    const Target& target = expansion.wheels[i];
    if (!target.recipe->prebuilt.empty()) continue;  // never published
    const std::string name = predicted_asset(file.project, target);
    // Without `package` the build finds the name, and two recipes may well build two packages.
    const bool name_is_guessed =
        target.recipe->package.empty() &&
        (target.recipe->asset.empty() || contains(target.recipe->asset.placeholders(), "package"));
    const std::string project =
        name_is_guessed ? target.recipe->source.text() + "/" + target.recipe->directory.text() : "";
    const auto [first, is_new] = first_with_name.emplace(lowercase(name) + "/" + project, i);
    if (is_new || !(asked[i] || asked[first->second])) continue;
    report_same_asset(file, findings, expansion.wheels[first->second], target, name);
    ++reported;
  }
}

}  // namespace tebuild::lint
