#include <fmt/core.h>

#include <map>
#include <memory>

#include "tebuild/lint/checks.hpp"
#include "tebuild/model/names.hpp"
#include "tebuild/packaging/requirement.hpp"

namespace tebuild::lint {
namespace {

bool goes_to_pypi(const model::Target& target) {
  return target.recipe && target.recipe->prebuilt.empty() && target.recipe->goes_to(model::PublishTo::pypi);
}

void check_recipe_for_pypi(const config::ReleaseFile& file, const model::Target& target,
                           config::Findings& findings) {
  const model::Recipe& recipe = *target.recipe;
  const auto report = [&](const Location& where, const char* rule, const char* what, const char* fix) {
    findings.add(Severity::error, where, rule,
                 fmt::format("\"{}\" goes to PyPI, which refuses {}", recipe.name, what), fix);
  };
  if (recipe.kind == model::WheelKind::extension && !recipe.shipping.is_manylinux()) {
    report(recipe.where, "pypi-platform", "its linux_* platform tag",
           "add `platform: manylinux`, or remove pypi from `publish_to`");
  }
  if (!model::expand_loosely(recipe.local_version, file.project, target).empty()) {
    report(recipe.local_version.where(), "pypi-version", "local versions",
           "remove `local_version`, and tell its rows apart in `package`");
  }
  if (!model::variant_label(file.project, target).empty()) {
    report(recipe.place_of("variant"), "pypi-variant", "wheel variants",
           "send only a plain row there: set `publish_to` for that one in `overrides`");
  }
  for (const model::Template& text : recipe.shipping.requirements) {
    const auto requirement = packaging::parse_requirement(model::expand_loosely(text, file.project, target));
    if (requirement && !requirement->url.empty())
      report(text.where(), "pypi-metadata", "a requirement with a URL",
             "give a version in `requires` instead");
  }
}

/// PyPI gets the installable name, so an `asset` template does not tell two rows apart there.
std::string name_on_pypi(const model::Project& project, model::Target target) {
  const auto recipe = std::make_shared<model::Recipe>(*target.recipe);
  recipe->asset = {};
  target.recipe = recipe;
  return lowercase(model::predicted_asset(project, target));
}

}  // namespace

void check_pypi(const matrix::Expansion& expansion, const Positions& targets, config::Findings& findings) {
  const config::ReleaseFile& file = *expansion.file;
  std::map<std::string_view, const model::Target*> needable;
  for (const model::Target& target : expansion.wheels) {
    if (target.recipe->kind != model::WheelKind::extension) needable[target.id] = &target;
  }
  std::map<std::string, const model::Target*> first_with_name;
  for (const std::size_t position : targets) {
    const model::Target& target = expansion.targets()[position];
    if (!goes_to_pypi(target)) continue;
    const model::Recipe& recipe = *target.recipe;
    check_recipe_for_pypi(file, target, findings);

    // Without `package` the build finds the name, and two recipes may well build two packages.
    const std::string name = name_on_pypi(file.project, target);
    const auto [first, is_new] =
        first_with_name.emplace(name + (recipe.package.empty() ? recipe.name : ""), &target);
    if (!is_new && !(recipe.asset.empty() && first->second->recipe->asset.empty())) {
      findings.add(Severity::error, recipe.where, "pypi-name",
                   fmt::format("{} and another row have one file name on PyPI: {}", first->second->id, name),
                   "tell them apart in `package`, or set `publish_to` for only one of them in `overrides`");
    }
    for (const std::string& id : target.needs) {
      const model::Recipe& needed = *needable.at(id)->recipe;
      if (needed.goes_to(model::PublishTo::pypi) || !needed.prebuilt.empty()) continue;
      findings.add(
          Severity::warning, recipe.where, "pypi-needs",
          fmt::format("\"{}\" goes to PyPI, but \"{}\", which it needs, does not", recipe.name, needed.name),
          fmt::format("add pypi to the `publish_to` of \"{}\"", needed.name));
    }
  }
}

}  // namespace tebuild::lint
