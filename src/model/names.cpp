#include "tebuild/model/names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/packaging/requirement.hpp"

namespace tebuild::model {
namespace {

std::string installable_name_of(const Recipe& recipe, const Variables& values) {
  std::string version = expand("{version}", values);
  if (const std::string local = expand(recipe.local_version, values); !local.empty()) {
    version += (contains(version, "+") ? "." : "+") + packaging::normalize_name(local, '.');
  }
  const std::string stem = packaging::normalize_name(expand("{package}", values)) + "-" + version;
  if (recipe.kind == WheelKind::sdist) return stem + ".tar.gz";
  if (recipe.kind == WheelKind::pure) return stem + "-py3-none-any.whl";
  const char* tags = recipe.kind == WheelKind::core ? "-py3-none" : "-{python_tag}-{abi_tag}";
  return stem + expand(tags, values) + expand("-{platform_tag}.whl", values);
}

}  // namespace

std::string asset_name(const Target& target, Variables values) {
  if (!target.recipe) {
    throw Error(ExitCode::failed,
                fmt::format("{} has no file name, as the release file has no `wheels:`", target.id),
                "describe the project's wheels under `wheels:`");
  }
  const Recipe& recipe = *target.recipe;
  const std::string arch = values.try_emplace("arch", "x86_64").first->second;
  const std::string system = recipe.kind == WheelKind::core ? "manylinux_" + recipe.manylinux : "linux";
  values.try_emplace("platform_tag", target.is_companion() ? "any" : system + "_" + arch);
  return recipe.asset.empty() ? installable_name_of(recipe, values) : expand(recipe.asset, values);
}

std::string predicted_asset(const Project& project, const Target& target) {
  try {
    Variables values = placeholders(project, target);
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
    expand_with(target.recipe->asset + " " + target.recipe->local_version, fill_in);
    return asset_name(target, std::move(values));
  } catch (const Error&) {
    return "<" + target.id + ">";  // an unknown filter, which was reported when the file was read
  }
}

}  // namespace tebuild::model
