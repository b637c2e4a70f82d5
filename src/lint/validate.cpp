#include "tebuild/lint/validate.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tebuild/config/waivers.hpp"
#include "tebuild/lint/checks.hpp"
#include "tebuild/model/nightly.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::lint {
namespace {

/// A file for one arch alone is taken to mean it.
void check_one_arch(const matrix::Expansion& expansion, config::Findings& findings) {
  using Variant = std::tuple<std::string, std::string, std::string>;  // a framework, its version, and CUDA
  std::map<Variant, std::map<std::string, std::size_t>> first_tuples;
  std::set<std::string> arches;
  for (std::size_t i = 0; i < expansion.tuples.size(); ++i) {
    const model::Tuple& tuple = expansion.tuples[i].values;
    if (!contains(config::architectures(), tuple.get("arch"))) continue;
    arches.insert(tuple.get("arch"));
    std::string framework = model::default_framework().name;
    for (const std::string& name : expansion.file->frameworks) framework = tuple.has(name) ? name : framework;
    const Variant variant(framework, packaging::with_patch(tuple.get(framework)),
                          packaging::minor_version(tuple.get("cuda")));
    if (!std::get<2>(variant).empty()) first_tuples[variant].emplace(tuple.get("arch"), i);
  }
  for (const auto& [variant, built] : first_tuples) {
    if (arches.size() < 2 || built.size() > 1) continue;
    const auto& [framework, version, cuda] = variant;
    const auto& [arch, tuple] = *built.begin();
    const std::string& other = config::architectures()[arch == config::architectures()[0] ? 1 : 0];
    model::Tuple wanted({{"cuda", cuda}, {"arch", other}});
    if (!version.empty()) wanted.set(framework, version);
    if (!expansion.file->table.publishes(wanted, true)) continue;
    const std::string whose = version.empty() ? ""
                              : framework == model::default_framework().name
                                  ? ", though {} {} has it for {} too"
                                  : " with {} {}";
    findings.warning(expansion.origin_of(tuple, "cuda"), "one-arch",
                     fmt::format("CUDA {} is built only for {}", cuda, arch) +
                         fmt::format(fmt::runtime(whose), framework, version, other),
                     fmt::format("add {}; `tebuild matrix --explain cuda={} arch={}` says what leaves it out",
                                 other, cuda, other));
  }
}

/// An `include` that was meant to extend rows, and matches none, becomes a row of its own.
void check_partial_rows(const matrix::Expansion& expansion, config::Findings& findings) {
  const config::ReleaseFile& file = *expansion.file;
  const std::set<const config::Block*> origins(expansion.origins.begin(), expansion.origins.end());
  for (const config::Block& entry : file.includes) {
    if (!origins.contains(&entry) || entry.find("image") != nullptr) continue;
    Strings missing;
    for (const char* key : {"python", "cuda", "arch"}) {
      if (file.matrix.find(key) != nullptr && entry.find(key) == nullptr) missing.emplace_back(key);
    }
    if (missing.empty()) continue;
    findings.warning(
        *entry.node, "partial-row",
        fmt::format("this `include` matches nothing, so it becomes a row without {}", listed(missing)),
        "correct its values, or give it every key");
  }
}

/// A core is tested along with an extension that needs it.
void check_smoke_tests(const matrix::Expansion& expansion, config::Findings& findings) {
  std::set<std::string_view> tested;
  for (const model::Target& target : expansion.wheels) {
    if (target.recipe->test.imports.empty()) continue;
    tested.insert(target.id);
    tested.insert(target.needs.begin(), target.needs.end());
  }
  for (const config::WheelEntry& wheel : expansion.file->wheels) {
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
    findings.warning(*wheel.node, "no-smoke-test",
                     fmt::format("the wheel \"{}\" has no smoke test{}", wheel.recipe.name,
                                 some_are_tested ? " on " + listed(untested) : ""),
                     "name the modules to import, as in `test: {imports: [my_module]}`");
  }
}

/// A core with a `when` that never holds is reported by its condition.
void check_cores_have_rows(const matrix::Expansion& expansion, config::Findings& findings) {
  const auto has_cuda = [](const model::Target& tuple) { return !tuple.cuda().empty(); };
  if (expansion.file->has_unread_tuples || std::ranges::any_of(expansion.tuples, has_cuda)) return;
  for (const config::WheelEntry& wheel : expansion.file->wheels) {
    if (wheel.recipe.kind != model::WheelKind::core || wheel.when.node != nullptr) continue;
    findings.warning(
        *wheel.node, "matches-nothing",
        fmt::format("the core \"{}\" is never built, since no tuple has a CUDA version", wheel.recipe.name),
        "add `cuda` to `matrix`, or give the wheel `kind: extension`");
  }
}

void check_unmatched(matrix::Evaluator& evaluator) {
  const config::ReleaseFile& file = evaluator.file;
  config::Findings& findings = evaluator.findings;
  if (file.has_unread_tuples) return;
  for (const config::Block& entry : file.excludes) {
    if (evaluator.matched.contains(entry.node)) continue;
    findings.warning(*entry.node, "matches-nothing", "this `exclude` matches nothing",
                     "correct or remove it; `exclude` compares whole values, so 2.11 is not 2.11.0");
  }
  const auto check = [&](const config::Condition& when) {
    if (when.node == nullptr || evaluator.matched.contains(when.node)) return;
    for (const config::Terms& terms : when.alternatives) {
      // A condition on the project's version is for other releases than today's.
      if (std::ranges::any_of(terms, [](const config::Term& term) { return term.holds == false; })) return;
    }
    findings.warning(*when.node, "matches-nothing", "this condition matches nothing",
                     "correct or remove it; `tebuild matrix --format table` lists the rows");
  };
  for (const auto* derivations : {&file.derive, &file.row}) {
    for (const config::Derivation& derived : *derivations) {
      for (const config::Case& one : derived.cases) check(one.when);
    }
  }
  for (const config::Case& one : file.runners) check(one.when);
  for (const config::Case& one : file.test_runners) check(one.when);
  for (const config::WheelEntry& wheel : file.wheels) {
    check(wheel.when);
    for (const config::Override& change : wheel.overrides) check(change.when);
  }
}

void check_one_dev_version(const matrix::Expansion& expansion, const Positions& targets,
                           config::Findings& findings) {
  const model::Target* first = nullptr;
  for (const std::size_t position : targets) {
    const model::Target& target = expansion.targets()[position];
    if (!target.recipe || !target.recipe->prebuilt.empty() || target.recipe->publish_to.empty()) continue;
    if (first == nullptr) first = &target;
    if (dev_number(expansion.file->project, target) == dev_number(expansion.file->project, *first)) continue;
    const model::Template& written =
        (target.recipe->dev_version.empty() ? *first : target).recipe->dev_version;
    return findings.add(Severity::error, written.where(), "mixed-versions",
                        fmt::format("{} and {} differ in `dev_version`, so they cannot be published together",
                                    first->id, target.id),
                        "move `dev_version` to a profile, which gives it to all wheels");
  }
}

/// What stops a build.
void check_targets(const matrix::Expansion& expansion, const Positions& targets, config::Findings& findings) {
  check_versions(expansion, targets, findings);
  check_placeholders(expansion, targets, findings);
  check_names(expansion, targets, findings);
  check_sharing(expansion, targets, findings);
  check_test_runners(expansion, targets, findings);
  check_variants(expansion, targets, findings);
}

void check_rows(const matrix::Expansion& expansion, matrix::Evaluator& evaluator) {
  check_targets(expansion, expansion.selected, evaluator.findings);
  check_pypi(expansion, expansion.selected, evaluator.findings);
  check_packages(expansion, expansion.selected, evaluator.findings);
  check_one_dev_version(expansion, expansion.selected, evaluator.findings);
  check_pins(expansion, evaluator);  // which also expands `row:`
}

void check_profile(const std::shared_ptr<const config::ReleaseFile>& file, const config::Profile& profile,
                   matrix::Evaluator& evaluator) {
  const matrix::Expansion expansion = expand(file, {.profile = profile.name}, evaluator);
  const bool has_settings =
      !profile.dev_version.empty() || !profile.local_version.empty() || profile.publish_to;
  if (!profile.set.axes.empty() || !profile.tuples.empty() || has_settings) check_rows(expansion, evaluator);
  if (!expansion.selected.empty() || expansion.tuples.empty() || file->has_unread_tuples) return;
  evaluator.findings.error(*profile.node, "no-rows",
                           fmt::format("the profile \"{}\" has no rows", profile.name),
                           "correct its `only` and `wheels`");
}

template <typename Check>
Diagnostics check_some(const matrix::ReleaseMatrix& release, const std::vector<model::Target>& targets,
                       Check check) {
  const matrix::Expansion& expansion = *release.expansion;
  std::set<std::string_view> ids;
  for (const model::Target& target : targets) ids.insert(target.id);
  Positions positions;
  for (std::size_t i = 0; i < expansion.targets().size(); ++i) {
    if (ids.contains(expansion.targets()[i].id)) positions.push_back(i);
  }
  config::Findings findings(expansion.file->document);
  check(expansion, positions, findings);
  return unwaived(*expansion.file, findings.all());
}

}  // namespace

Diagnostics validate(const fs::path& path) {
  try {
    return validate(path, config::read_release_bytes(path));
  } catch (const FindingsError& error) {
    return error.findings();
  }
}

Diagnostics validate(const fs::path& path, const std::string& bytes) {
  try {
    const auto file = std::make_shared<const config::ReleaseFile>(path, bytes);
    matrix::Evaluator evaluator(*file);
    const matrix::Expansion expansion = expand(file, {}, evaluator);
    check_rows(expansion, evaluator);
    check_one_arch(expansion, evaluator.findings);
    check_partial_rows(expansion, evaluator.findings);
    check_smoke_tests(expansion, evaluator.findings);
    check_patches(expansion, evaluator.findings);
    check_unshared(expansion, evaluator.findings);
    check_requirements(expansion, evaluator.findings);
    for (const config::Profile& profile : file->profiles) check_profile(file, profile, evaluator);
    if (!expansion.tuples.empty()) {
      check_cores_have_rows(expansion, evaluator.findings);
      check_unmatched(evaluator);
    }
    return unwaived(*file, evaluator.findings.all());
  } catch (const FindingsError& error) {
    return error.findings();
  }
}

Diagnostics check_buildable(const matrix::ReleaseMatrix& release, const std::vector<model::Target>& targets) {
  return check_some(release, targets, check_targets);
}

Diagnostics check_one_version(const matrix::ReleaseMatrix& release,
                              const std::vector<model::Target>& targets) {
  return check_some(release, targets, check_one_dev_version);
}

Diagnostics check_for_pypi(const matrix::ReleaseMatrix& release, const std::vector<model::Target>& targets) {
  return check_some(release, targets, check_pypi);
}

}  // namespace tebuild::lint
