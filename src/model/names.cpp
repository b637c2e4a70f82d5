#include "tebuild/model/names.hpp"

#include <fmt/core.h>

#include "tebuild/model/manifest.hpp"
#include "tebuild/packaging/requirement.hpp"

namespace tebuild::model {
namespace {

std::string label_of(const Recipe& recipe, const Lookup& values) {
  return replace_all(recipe.variant.expand_known(values), ";", "_");
}

std::string installable_name_of(const Recipe& recipe, const Lookup& values) {
  const auto filled = [&](const Template& text) { return text.expand_known(values); };
  std::string version = filled("{version}");
  if (const std::string local = filled(recipe.local_version); !local.empty())
    version += (contains(version, "+") ? "." : "+") + packaging::normalize_name(local, '.');
  const std::string stem = packaging::normalize_name(filled("{package}")) + "-" + version;
  if (recipe.kind == WheelKind::sdist) return stem + ".tar.gz";
  if (recipe.kind == WheelKind::pure) return stem + "-py3-none-any.whl";
  const char* tags = recipe.kind == WheelKind::core ? "-py3-none" : "-{python_tag}-{abi_tag}";
  const std::string label = label_of(recipe, values);
  return stem + filled(tags) + filled("-{platform_tag}") + (label.empty() ? "" : "-" + label) + ".whl";
}

}  // namespace

std::string variant_label(const Project& project, const Target& target) {
  if (!target.recipe || target.recipe->variant.empty()) return {};
  return label_of(*target.recipe, lookup_in(project, target));
}

std::string asset_name(const Target& target, Variables values, const std::string& whose) {
  if (!target.recipe) {
    throw Error(fmt::format("{} has no file name, as the release file has no `wheels:`", target.id),
                "describe the project's wheels under `wheels:`");
  }
  const Recipe& recipe = *target.recipe;
  const std::string arch = values.try_emplace("arch", "x86_64").first->second;
  const std::string system = recipe.kind == WheelKind::core ? "manylinux_" + recipe.manylinux : "linux";
  values.try_emplace("platform_tag", target.is_companion() ? "any" : system + "_" + arch);
  const Lookup lookup = [&](std::string_view name) {
    return lookup_in(values)(name).value_or(fmt::format("<{}{}>", name, whose));
  };
  return recipe.asset.empty() ? installable_name_of(recipe, lookup) : recipe.asset.expand_known(lookup);
}

std::string debug_symbols_name(const std::string& asset) {
  const std::string stem = asset.ends_with(".whl") ? asset.substr(0, asset.rfind('.')) : asset;
  return stem + std::string(debug_symbols_suffix);
}

std::string predicted_asset(const Project& project, const Target& target) {
  Variables values = placeholders(project, target);
  if (values["package"].empty()) values["package"] = "<" + target.recipe->name + ">";
  values["version"] = "<version>";
  // What a given image decides differs from one image to the next.
  const std::string& image = target.values.get("image");
  return asset_name(target, std::move(values), image.empty() ? "" : " of " + image);
}

}  // namespace tebuild::model
