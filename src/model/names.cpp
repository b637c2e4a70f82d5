#include "tebuild/model/names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "tebuild/model/versions.hpp"

namespace tebuild::model {
namespace {

using MaybeText = std::optional<std::string>;

std::string cuda_variant(const std::string& cuda) {
  return cuda == "cpu" ? cuda : "cu" + replace_all(minor_version(cuda), ".", "");
}

MaybeText from_python(const std::string& python, std::string_view name) {
  const std::string tag = "cp" + replace_all(minor_version(python), ".", "");
  return name == "abi_tag" && python.ends_with('t') ? tag + "t" : tag;
}

MaybeText from_cuda(const std::string& cuda, std::string_view name) {
  if (name == "cuda_tag" || cuda == "cpu") return cuda_variant(cuda);
  return name == "cuda_major" ? major_version(cuda) : minor_version(cuda);
}

MaybeText ngc_release(const std::string& image) {
  constexpr std::string_view repository = "nvidia/pytorch:";
  const std::size_t start = image.find(repository);
  if (start == std::string::npos) return std::nullopt;
  return minor_version(std::string_view(image).substr(start + repository.size()));
}

/// Lowercase, with `separator` for each run of `-`, `_` and `.`.
std::string normalized_name_part(std::string_view text, char separator) {
  std::string result;
  for (const char c : lowercase(text)) {
    const bool separates = c == '-' || c == '_' || c == '.';
    if (!separates || !result.ends_with(separator)) result += separates ? separator : c;
  }
  return result;
}

std::string installable_name_of(const Recipe& recipe, const Variables& values) {
  std::string version = expand("{version}", values);
  if (const std::string local = expand(recipe.local_version, values); !local.empty()) {
    version += (contains(version, "+") ? "." : "+") + normalized_name_part(local, '.');
  }
  const std::string stem = normalized_name_part(expand("{package}", values), '_') + "-" + version;
  if (recipe.kind == WheelKind::sdist) return stem + ".tar.gz";
  if (recipe.kind == WheelKind::pure) return stem + "-py3-none-any.whl";
  const char* tags = recipe.kind == WheelKind::core ? "-py3-none" : "-{python_tag}-{abi_tag}";
  return stem + expand(tags, values) + expand("-{platform_tag}.whl", values);
}

}  // namespace

const Strings& computed_placeholders() {
  static const Strings names = {"python_tag", "abi_tag",  "torch_minor", "torch_full", "cuda_major",
                                "cuda_minor", "cuda_tag", "CXX11_ABI",   "sm",         "ngc"};
  return names;
}

const Strings& build_placeholders() {
  static const Strings names = {"version", "platform_tag", "jobs", "nvcc_threads"};
  return names;
}

MaybeText tuple_placeholder(const Tuple& tuple, std::string_view name) {
  if (const std::string* own = tuple.find(name)) return *own;
  if (name == "sm") return "";
  if (name == "ngc") return ngc_release(tuple.get("image"));
  if (name == "CXX11_ABI") return tuple.get("cxx11_abi") == "false" ? "FALSE" : "TRUE";
  const std::string* python = tuple.find("python");
  if (python != nullptr && (name == "python_tag" || name == "abi_tag")) return from_python(*python, name);
  const std::string* cuda = tuple.find("cuda");
  if (cuda != nullptr && (name == "cuda_major" || name == "cuda_minor" || name == "cuda_tag")) {
    return from_cuda(*cuda, name);
  }
  const std::string* torch = tuple.find("torch");
  if (torch != nullptr && name == "torch_minor") return minor_version(*torch);
  if (torch != nullptr && name == "torch_full") {
    return with_patch(*torch) + (cuda != nullptr ? "+" + cuda_variant(*cuda) : "");
  }
  return std::nullopt;
}

MaybeText placeholder(const Project& project, const Target& target, std::string_view name) {
  if (name == "id") return target.id;
  if (name == "runner") return target.runner;
  if (name == "wheel") return target.recipe ? MaybeText(target.recipe->name) : std::nullopt;
  if (name == "CXX11_ABI" && target.torch_has_old_abi && !target.values.has("cxx11_abi")) return "FALSE";
  if (name == "package" && target.recipe && !target.recipe->package.empty()) {
    return expand_with(target.recipe->package, [&](std::string_view inner) {
      return inner == "package" ? project.name : placeholder(project, target, inner).value_or("");
    });
  }
  if (MaybeText value = tuple_placeholder(target.values, name)) return value;
  if (name == "project" || name == "package") return project.name;
  const bool builds_with_python = target.recipe && !target.recipe->build_python.empty();
  if (builds_with_python && (name == "python_tag" || name == "abi_tag")) {
    if (target.recipe->kind != WheelKind::extension) return name == "python_tag" ? "py3" : "none";
    return from_python(target.recipe->build_python, name);
  }
  return std::nullopt;
}

Variables placeholders(const Project& project, const Target& target) {
  Variables values(target.values.entries().begin(), target.values.entries().end());
  Strings names = computed_placeholders();
  names.insert(names.end(), {"id", "wheel", "runner", "project", "package"});
  for (const std::string& name : names) {
    if (MaybeText value = placeholder(project, target, name)) values[name] = std::move(*value);
  }
  return values;
}

std::string asset_name(const Target& target, const Variables& values) {
  if (!target.recipe) {
    throw Error(ExitCode::failed,
                fmt::format("{} has no file name, as the release file has no `wheels:`", target.id),
                "describe the project's wheels under `wheels:`");
  }
  const Recipe& recipe = *target.recipe;
  Variables all = values;
  const std::string arch = all.try_emplace("arch", "x86_64").first->second;
  const std::string system = recipe.kind == WheelKind::core ? "manylinux_" + recipe.manylinux : "linux";
  all.try_emplace("platform_tag", target.is_companion() ? "any" : system + "_" + arch);
  return recipe.asset.empty() ? installable_name_of(recipe, all) : expand(recipe.asset, all);
}

}  // namespace tebuild::model
