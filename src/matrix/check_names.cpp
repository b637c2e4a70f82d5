#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "tebuild/matrix/checks.hpp"
#include "tebuild/matrix/rules.hpp"
#include "tebuild/model/names.hpp"

namespace tebuild::matrix {
namespace {

using model::Target;

void check_placeholders(const Expansion& expansion, const Target& target) {
  Spec& spec = *expansion.spec;
  for (const model::Tuple::Entry& setting : settings_of(*target.recipe)) {
    const auto check = [&](std::string_view name) {
      const bool of_row = !spec.spelling_of(name).empty() || contains(model::computed_placeholders(), name);
      // A build asks a given image for its Python, torch and CUDA.
      const bool from_image =
          target.values.has("image") && target.recipe->kind == model::WheelKind::extension &&
          (name.starts_with("python") || name.starts_with("torch") || name.starts_with("cuda"));
      if (of_row && !from_image && !model::placeholder(spec.project, target, name)) {
        spec.document.report(spec.document.finding(
            Severity::error, locate_text(spec, *target.recipe, setting.second), "missing-value",
            fmt::format("some rows of \"{}\" have no {{{}}}", target.recipe->name, name),
            target.recipe->kind == model::WheelKind::core
                ? fmt::format("{} has no python or torch, and only the keys on which its tuples agree",
                              target.id)
                : fmt::format("give {} that key, or move the setting under `overrides:` with a `when:`",
                              target.id)));
      }
      return std::string();
    };
    if (!contains(setting.second, "{")) continue;
    try {
      model::expand_with(setting.second, check);
    } catch (const Error&) {
      continue;  // an unknown filter, which was reported when the file was read
    }
  }
}

void report_same_asset(Spec& spec, const Target& first, const Target& second, const std::string& name) {
  Strings differing;
  for (const Target* side : {&first, &second}) {
    for (const auto& [key, value] : side->values.entries()) {
      if (first.values.get(key) != second.values.get(key) && !contains(differing, key))
        differing.push_back(key);
    }
  }
  const bool same_wheel = first.recipe->name == second.recipe->name;
  spec.document.report(spec.document.finding(
      Severity::error, locate_text(spec, *second.recipe, second.recipe->asset), "duplicate-asset",
      fmt::format("{} and {} have one asset name: {}", first.id, second.id, name),
      same_wheel
          ? fmt::format("they differ in {}: put that in `asset`, `local_version` or `package`, or drop one",
                        listed(differing))
          : "give each wheel a `package` or an `asset` of its own"));
}

/// `python-version` is a fine axis of a bare matrix, but a build would ignore it.
void check_workflow_spellings(const Expansion& expansion) {
  for (const std::string key : {"python", "torch", "cuda"}) {
    for (const std::string& other : {key + "-version", key + "_version"}) {
      for (std::size_t i = 0; i < expansion.tuples.size(); ++i) {
        const model::Tuple& tuple = expansion.tuples[i].values;
        if (tuple.has(key) || !tuple.has(other)) continue;
        expansion.spec->document.error(expansion.origin_of(i, other), "misspelt-key",
                                       fmt::format("a build does not read \"{}\"", other),
                                       fmt::format("call it \"{}\"", key));
        break;
      }
    }
  }
}

}  // namespace

std::vector<model::Tuple::Entry> settings_of(const model::Recipe& recipe) {
  std::vector<model::Tuple::Entry> all = {{"package", recipe.package},
                                          {"asset", recipe.asset},
                                          {"local_version", recipe.local_version},
                                          {"manylinux", recipe.manylinux},
                                          {"source", recipe.source},
                                          {"directory", recipe.directory},
                                          {"prebuilt", recipe.prebuilt},
                                          {"python", recipe.build_python},
                                          {"method", recipe.method},
                                          {"torch_index", recipe.torch_index},
                                          {"force_gencode", recipe.force_gencode ? "true" : ""},
                                          {"network", recipe.network ? "true" : ""}};
  std::erase_if(all, [](const model::Tuple::Entry& entry) { return entry.second.empty(); });
  const std::pair<const char*, const Strings*> lists[] = {
      {"cuda_components", &recipe.cuda_components},  {"build_requires", &recipe.build_requirements},
      {"system_packages", &recipe.system_packages},  {"precompile", &recipe.precompile},
      {"test.imports", &recipe.test.imports},        {"test.requires", &recipe.test.requirements},
      {"test.gpu_command", &recipe.test.gpu_command}};
  for (const auto& [key, items] : lists) {
    for (const std::string& item : *items) all.emplace_back(key, item);
  }
  const std::pair<const char*, const model::Variables*> maps[] = {
      {"env.", &recipe.env},
      {"checkout_env.", &recipe.checkout_env},
      {"config_settings.", &recipe.config_settings},
      {"test.env.", &recipe.test.env}};
  for (const auto& [prefix, variables] : maps) {
    for (const auto& [key, value] : *variables) all.emplace_back(prefix + key, value);
  }
  return all;
}

std::string expand_loosely(std::string_view text, const model::Project& project, const Target& target) {
  try {
    return model::expand_with(text, [&](std::string_view name) {
      return model::placeholder(project, target, name).value_or(fmt::format("<{}>", name));
    });
  } catch (const Error&) {
    return std::string(text);
  }
}

std::string predicted_asset(const model::Project& project, const Target& target) {
  try {
    model::Variables values = model::placeholders(project, target);
    if (values["package"].empty()) values["package"] = "<" + target.recipe->name + ">";
    values["version"] = "<version>";
    const std::string& image = target.values.get("image");
    const auto fill_in = [&](std::string_view name) {
      // What a given image decides differs from one image to the next.
      if (name != "platform_tag")
        values.try_emplace(std::string(name),
                           fmt::format("<{}{}>", name, image.empty() ? "" : " of " + image));
      return std::string();
    };
    model::expand_with(target.recipe->asset + " " + target.recipe->local_version, fill_in);
    return model::asset_name(target, values);
  } catch (const Error&) {
    return "<" + target.id + ">";  // an unknown filter, which was reported when the file was read
  }
}

Location locate_text(const Spec& spec, const model::Recipe& recipe, const std::string& text) {
  const Node* found = nullptr;
  for (const Node* node : spec.recipe_texts) {
    if (node->text == text && (found == nullptr || found->line < recipe.where.line)) found = node;
  }
  return found != nullptr && !text.empty() ? spec.document.locate(*found) : recipe.where;
}

void check_names(const Expansion& expansion, const Positions& targets) {
  constexpr int most_reported = 20;
  Spec& spec = *expansion.spec;
  if (!spec.has_wheels()) return;
  check_workflow_spellings(expansion);
  std::vector<bool> asked(expansion.wheels.size());
  for (const std::size_t position : targets) {
    asked[position] = true;
    check_placeholders(expansion, expansion.wheels[position]);
  }
  std::unordered_map<std::string, std::size_t> first_with_name;
  int reported = 0;
  for (std::size_t i = 0; i < expansion.wheels.size() && reported < most_reported; ++i) {
    const Target& target = expansion.wheels[i];
    if (!target.recipe->prebuilt.empty()) continue;  // never published
    const std::string name = predicted_asset(spec.project, target);
    // Without `package` the build finds the name, and two recipes may well build two packages.
    const bool name_is_guessed = target.recipe->package.empty() &&
                                 (target.recipe->asset.empty() || contains(target.recipe->asset, "{package"));
    const std::string project = name_is_guessed ? target.recipe->source + "/" + target.recipe->directory : "";
    const auto [first, is_new] = first_with_name.emplace(lowercase(name) + "/" + project, i);
    if (is_new || !(asked[i] || asked[first->second])) continue;
    report_same_asset(spec, expansion.wheels[first->second], target, name);
    ++reported;
  }
}

Diagnostics check_buildable(const Release& release, const std::vector<Target>& targets) {
  const Expansion& expansion = *release.expansion;
  std::set<std::string_view> ids;
  for (const Target& target : targets) ids.insert(target.id);
  Positions positions;
  for (std::size_t i = 0; i < expansion.targets().size(); ++i) {
    if (ids.contains(expansion.targets()[i].id)) positions.push_back(i);
  }
  expansion.spec->document.forget_findings();
  check_versions(expansion, positions);
  check_names(expansion, positions);
  return unwaived(*expansion.spec, expansion.spec->document.findings());
}

}  // namespace tebuild::matrix
