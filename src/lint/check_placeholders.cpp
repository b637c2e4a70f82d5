#include <fmt/core.h>

#include "tebuild/lint/checks.hpp"

namespace tebuild::lint {
namespace {

void check_placeholder(const config::ReleaseFile& file, const model::Target& target,
                       const model::Setting& setting, const std::string& name, config::Findings& findings) {
  const std::optional<model::Phase> known_from = model::phase_of(file.project, target, name);
  if (known_from && is_known_in(*known_from, setting.key->phase)) return;
  const bool is_known = !file.spelling_of(name).empty() || contains(model::tuple_placeholders(), name);
  if (!known_from && !is_known) return;  // reported when the file was read
  const auto report = [&](std::string message, std::string fix) {
    findings.add(Severity::error, setting.value.where(), "missing-value", std::move(message), std::move(fix));
  };
  if (known_from && !is_known) {
    Strings keys;
    for (const model::RecipeKey& key : model::recipe_keys()) {
      if (is_known_in(*known_from, key.phase)) keys.push_back(fmt::format("`{}`", key.name));
    }
    return report(fmt::format("{{{}}} has no value when `{}` is used", name, setting.key->name),
                  "use it only in " + listed(keys));
  }
  report(fmt::format("some rows of \"{}\" have no {{{}}}", target.recipe->name, name),
         target.is_core()
             ? fmt::format("{} has no python or framework, and only the keys on which its tuples agree",
                           target.id)
             : fmt::format("give {} that key, or move the setting under `overrides:` with a `when:`",
                           target.id));
}

}  // namespace

void check_placeholders(const matrix::Expansion& expansion, const Positions& targets,
                        config::Findings& findings) {
  if (!expansion.file->has_wheels()) return;
  for (const std::size_t position : targets) {
    const model::Target& target = expansion.wheels[position];
    for (const model::Setting& setting : settings_of(*target.recipe)) {
      for (const std::string& name : setting.value.placeholders())
        check_placeholder(*expansion.file, target, setting, name, findings);
    }
  }
}

}  // namespace tebuild::lint
