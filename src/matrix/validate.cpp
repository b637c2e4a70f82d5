#include "tebuild/matrix/validate.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/matrix/checks.hpp"
#include "tebuild/matrix/rows.hpp"
#include "tebuild/matrix/rules.hpp"
#include "tebuild/model/versions.hpp"

namespace tebuild::matrix {
namespace {

/// A file for one arch alone is taken to mean it.
void check_one_arch(const Expansion& expansion) {
  using Variant = std::pair<std::string, std::string>;  // torch and CUDA
  std::map<Variant, std::map<std::string, std::size_t>> first_tuples;
  std::set<std::string> arches;
  for (std::size_t i = 0; i < expansion.tuples.size(); ++i) {
    const model::Tuple& tuple = expansion.tuples[i].values;
    if (!contains(architectures(), tuple.get("arch"))) continue;
    arches.insert(tuple.get("arch"));
    const std::string cuda = model::minor_version(tuple.get("cuda"));
    if (!cuda.empty())
      first_tuples[{model::with_patch(tuple.get("torch")), cuda}].emplace(tuple.get("arch"), i);
  }
  for (const auto& [variant, built] : first_tuples) {
    if (arches.size() < 2 || built.size() > 1) continue;
    const auto& [torch, cuda] = variant;
    const auto& [arch, tuple] = *built.begin();
    const std::string& other = architectures()[arch == architectures()[0] ? 1 : 0];
    model::Tuple wanted({{"cuda", cuda}, {"arch", other}});
    if (!torch.empty()) wanted.set("torch", torch);
    if (!expansion.spec->table.publishes(wanted, true)) continue;
    expansion.spec->document.warning(
        expansion.origin_of(tuple, "cuda"), "one-arch",
        fmt::format("CUDA {} is built only for {}, though torch{} has it for {} too", cuda, arch,
                    torch.empty() ? "" : " " + torch, other),
        fmt::format("add {}; `tebuild matrix --explain cuda={} arch={}` says what leaves it out", other, cuda,
                    other));
  }
}

/// An `include` that was meant to extend rows, and matches none, becomes a row of its own.
void check_partial_rows(const Expansion& expansion) {
  Spec& spec = *expansion.spec;
  const std::set<const Block*> origins(expansion.origins.begin(), expansion.origins.end());
  for (const Block& entry : spec.includes) {
    if (!origins.contains(&entry) || entry.find("image") != nullptr) continue;
    Strings lacking;
    for (const char* key : {"python", "cuda", "arch"}) {
      if (spec.matrix.find(key) != nullptr && entry.find(key) == nullptr) lacking.emplace_back(key);
    }
    if (lacking.empty()) continue;
    spec.document.warning(
        *entry.node, "partial-row",
        fmt::format("this `include` matches nothing, so it becomes a row without {}", listed(lacking)),
        "correct its values, or give it every key");
  }
}

/// A core is tested along with an extension that needs it.
void check_smoke_tests(const Expansion& expansion) {
  std::set<std::string_view> tested;
  for (const model::Target& target : expansion.wheels) {
    if (target.recipe->test.imports.empty()) continue;
    tested.insert(target.id);
    tested.insert(target.needs.begin(), target.needs.end());
  }
  for (const WheelSpec& wheel : expansion.spec->wheels) {
    Strings untested;
    bool some_are_tested = false;
    for (const model::Target& target : expansion.wheels) {
      if (target.recipe->name != wheel.recipe.name || target.is_companion() ||
          !target.recipe->prebuilt.empty())
        continue;
      some_are_tested = some_are_tested || tested.contains(target.id);
      if (!tested.contains(target.id)) untested.push_back(target.id);
    }
    if (untested.empty()) continue;
    expansion.spec->document.warning(*wheel.node, "no-smoke-test",
                                     fmt::format("the wheel \"{}\" has no smoke test{}", wheel.recipe.name,
                                                 some_are_tested ? " on " + listed(untested) : ""),
                                     "name the modules to import, as in `test: {imports: [my_module]}`");
  }
}

void check_unmatched(Spec& spec) {
  if (spec.lacks_tuples) return;
  for (const Block& entry : spec.excludes) {
    if (entry.has_matched) continue;
    spec.document.warning(*entry.node, "matches-nothing", "this `exclude` matches nothing",
                          "correct or remove it; `exclude` compares whole values, so 2.11 is not 2.11.0");
  }
  const auto check = [&](const Condition& when) {
    if (when.node == nullptr || when.has_matched) return;
    spec.document.warning(*when.node, "matches-nothing", "this condition matches nothing",
                          "correct or remove it; `tebuild matrix --format table` lists the rows");
  };
  for (const auto* derivations : {&spec.derive, &spec.row}) {
    for (const Derivation& derived : *derivations) {
      for (const Case& one : derived.cases) check(one.when);
    }
  }
  for (const Case& one : spec.runners) check(one.when);
  for (const WheelSpec& wheel : spec.wheels) {
    check(wheel.when);
    for (const Override& change : wheel.overrides) check(change.when);
  }
}

void check_rows(const Expansion& expansion) {
  check_versions(expansion, expansion.selected);
  check_names(expansion, expansion.selected);
  check_pins(expansion);  // which also expands `row:`
}

void check_profile(const std::shared_ptr<Spec>& spec, const Profile& profile) {
  const Expansion expansion = expand_spec(spec, {.profile = profile.name});
  if (!profile.set.axes.empty() || !profile.tuples.empty()) check_rows(expansion);
  if (!expansion.selected.empty() || expansion.tuples.empty() || spec->lacks_tuples) return;
  spec->document.error(*profile.node, "no-rows", fmt::format("the profile \"{}\" has no rows", profile.name),
                       "correct its `only` and `wheels`");
}

}  // namespace

Diagnostics validate(const std::filesystem::path& file) {
  try {
    const auto spec = std::make_shared<Spec>(file, read_release_bytes(file));
    const Expansion expansion = expand_spec(spec, {});
    check_rows(expansion);
    check_one_arch(expansion);
    check_partial_rows(expansion);
    check_smoke_tests(expansion);
    for (const Profile& profile : spec->profiles) check_profile(spec, profile);
    if (!expansion.tuples.empty()) check_unmatched(*spec);
    return unwaived(*spec, spec->document.findings());
  } catch (const FindingsError& error) {
    return error.findings();
  }
}

}  // namespace tebuild::matrix
