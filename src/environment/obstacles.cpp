#include "tebuild/environment/obstacles.hpp"

#include <fmt/core.h>

#include "tebuild/base/text.hpp"
#include "tebuild/environment/toolkit.hpp"
#include "tebuild/model/recipe_keys.hpp"
#include "tebuild/model/spelling.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/repair/row.hpp"
#include "tebuild/source/snapshot.hpp"

namespace tebuild::environment {
namespace {

using MaybeObstacle = std::optional<Obstacle>;
Obstacle because(std::string message, std::string fix) { return {std::move(message), std::move(fix)}; }

MaybeObstacle judge_cuda(const model::Target& target) {
  const model::Arch arch = target.arch().value_or(model::Arch::x86_64);
  if (target.cuda().empty() || target.values.has("image") || can_install_cuda(target.nvcc(), arch))
    return std::nullopt;
  return because(fmt::format("tebuild has no packages for CUDA {} on {}", target.cuda(), arch),
                 fmt::format("set `cuda` to {} or later, or give the row an `image` that has this CUDA",
                             toolkit().facts_of(arch).at("oldest_cuda")));
}

MaybeObstacle judge_nvcc(const model::Target& target) {
  if (target.recipe->nvcc.empty() || target.values.get("cuda") == "cpu") return std::nullopt;
  const std::string nvcc = target.recipe->nvcc;
  const std::string cuda = target.cuda();
  const std::string only_for_others = "move `nvcc` under `overrides:` with a `when:` for the other rows";
  if (target.values.has("image"))
    return because("`nvcc` does not apply to a row's own image", only_for_others);
  if (cuda.empty() || target.framework_version().empty()) {
    return because(fmt::format("`nvcc` is for a row whose `cuda` is that of its {}", target.framework().name),
                   fmt::format("set the row's `cuda` to {}, and remove `nvcc`", nvcc));
  }
  if (packaging::major_version(nvcc) == packaging::major_version(cuda) &&
      !packaging::numbers_less(packaging::minor_version(nvcc), packaging::minor_version(cuda)))
    return std::nullopt;
  return because(fmt::format("nvcc {} is not a later minor of the row's CUDA {}", nvcc, cuda),
                 only_for_others);
}

/// Only the default framework may be absent, since a wheel does not have to name it.
MaybeObstacle judge_framework(const model::Target& target) {
  if (&target.framework() == &model::default_framework() || target.is_core() || target.is_companion() ||
      !target.framework_version().empty() || target.values.has("image"))
    return std::nullopt;
  const std::string& name = target.framework().name;
  return because(fmt::format("`framework` is {0}, and this row has no `{0}`", name),
                 fmt::format("give its tuple a `{0}`, or limit the wheel with `when: {{{0}: \"*\"}}`", name));
}

MaybeObstacle judge_component(const std::string& entry) {
  const auto [name, version] = parse_component(entry);
  const auto found = toolkit().components.find(name);
  if (found == toolkit().components.end()) {
    Strings known;
    for (const auto& component : toolkit().components) known.push_back(component.first);
    const std::string likely = closest(name, known);
    return because("there is no CUDA component called " + name,
                   likely.empty()
                       ? "nvcc and the runtime are always there; `cuda_components` takes " + join(known, ", ")
                       : fmt::format("did you mean \"{}\"?", likely));
  }
  if (!packaging::parse_specifiers(version))
    return because(fmt::format("\"{}\" is not a version of {}", printable(version), name),
                   "write it like cudnn==9.*");
  if (version.empty() || !found->second.package.empty()) return std::nullopt;
  return because(name + " has the version of the row's CUDA",
                 "remove " + version + " from `cuda_components`");
}

MaybeObstacle judge_source(const std::string& origin) {
  try {
    source::index_requirement(origin);
    return std::nullopt;
  } catch (const Error& error) {
    return because(error.what(), error.remedy());
  }
}

/// Judges a setting by its row in the table of keys.
MaybeObstacle judge_setting(const model::Setting& setting, const repair::Row& row) {
  const model::RecipeKey& key = *setting.key;
  const model::WheelKind kind = row.target.recipe->kind;
  const bool is_default = key.type.choices != nullptr && setting.value == key.type.choices().front();
  if (!key.is_taken_by(kind) && !is_default) {
    return because(fmt::format("`{}` does not apply to {} {}", key.name,
                               kind == model::WheelKind::sdist ? "an" : "a", kind),
                   fmt::format("remove `{}` from \"{}\"", key.name, row.target.recipe->name));
  }
  const bool is_component = key.name == "cuda_components" && !row.cuda.empty();
  if (!is_component && key.type.as_expanded == nullptr) return std::nullopt;
  const std::optional<std::string> text = setting.value.try_expand(model::lookup_in(row.names));
  if (!text) return std::nullopt;
  if (is_component) return judge_component(*text);
  const model::Spelling spelling = key.type.as_expanded(*text);
  return spelling.problem.empty()
             ? MaybeObstacle()
             : because(spelling.problem, fmt::format("in `{}`, {}", key.name, spelling.fix));
}

}  // namespace

std::optional<Obstacle> judge_python(const std::string& python) {
  const bool free_threaded = python.ends_with('t');
  const std::string& oldest = free_threaded ? toolkit().oldest_free_threaded_python : toolkit().oldest_python;
  if (python.empty() || !packaging::numbers_less(python, oldest)) return std::nullopt;
  return because("tebuild cannot build with Python " + python,
                 fmt::format("set `python` to {}{} or later", oldest, free_threaded ? "t" : ""));
}

ComponentEntry parse_component(std::string_view entry) {
  const std::string name = lowercase(entry.substr(0, entry.find_first_of("=<>!~ ")));
  return {name, std::string(trim(entry.substr(name.size())))};
}

bool can_install_cuda(const std::string& cuda, model::Arch arch) {
  return !packaging::numbers_less(cuda, toolkit().facts_of(arch).at("oldest_cuda"));
}

std::vector<Obstacle> find_obstacles(const model::Project& project, const model::Target& target) {
  if (!target.recipe) return {};
  model::Variables names = model::placeholders(project, target);
  // A row without `arch` is built for whichever the engine has, and both are spelt alike.
  names.emplace("arch", name_of(model::Arch::x86_64));
  names.emplace("version", "1.0");  // any version shows whether a text around it is sound
  std::vector<Obstacle> found = find_obstacles(target, names);
  if (!target.recipe->prebuilt.empty()) {
    const Location& place = target.recipe->prebuilt.where();
    std::erase_if(found, [&](const Obstacle& one) {
      return one.where.line != place.line || one.where.column != place.column;
    });
  } else if (MaybeObstacle obstacle = judge_source(model::source_of(project, target))) {
    obstacle->where = target.recipe->place_of("source");
    found.push_back(*obstacle);
  }
  return found;
}

std::vector<Obstacle> find_obstacles(const model::Target& target, const model::Variables& names) {
  const model::Recipe& recipe = *target.recipe;
  std::vector<Obstacle> found;
  const auto add = [&](MaybeObstacle obstacle, const Location& where, const std::string& key = "") {
    if (obstacle) found.push_back({obstacle->message, obstacle->fix, where, key, target.values.get(key)});
  };
  // With an image, only a real run refuses: a file may well list rows that something else builds.
  if (!target.values.has("image"))
    add(judge_python(target.python()), recipe.place_of("python"),
        target.values.has("python") ? "python" : "");
  add(judge_cuda(target), recipe.where, "cuda");
  add(judge_nvcc(target), recipe.place_of("nvcc"));
  add(judge_framework(target), recipe.place_of("framework"));
  if (!recipe.system_packages.empty() && target.values.has("image")) {
    add(because("`system_packages` cannot be added to a row's own image",
                "install them in that `image`, and list them under `overrides:` for the other rows"),
        recipe.system_packages.front().where());
  }
  for (const model::Download& download : recipe.downloads) {
    if (!recipe.network || !download.to.empty()) continue;
    add(because("with `network: true`, the build would fetch this address itself, and nothing would check "
                "its hash",
                "remove `network`, or give the download a `to`"),
        download.url.where());
  }
  const std::string cuda = model::lookup_in(names)("cuda").value_or("cpu");
  const repair::Row row{target, names, cuda == "cpu" ? "" : cuda, target.framework_version()};
  for (const model::Setting& setting : settings_of(recipe))
    add(judge_setting(setting, row), setting.value.where());
  for (const repair::Refusal& refusal : repair::find_refusals(row))
    add(because(refusal.message, refusal.fix), refusal.where);
  return found;
}

}  // namespace tebuild::environment
