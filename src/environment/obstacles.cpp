#include "tebuild/environment/obstacles.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <functional>
#include <optional>

#include "tebuild/base/suggest.hpp"
#include "tebuild/environment/expand.hpp"
#include "tebuild/environment/toolkit.hpp"
#include "tebuild/model/placeholders.hpp"
#include "tebuild/model/spelling.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/packaging/requirement.hpp"
#include "tebuild/repair/refusals.hpp"
#include "tebuild/source/snapshot.hpp"

namespace tebuild::environment {
namespace {

using MaybeObstacle = std::optional<Obstacle>;
/// What a text can be with its placeholders filled in: nothing if one has no value yet.
using Expander = std::function<Strings(const std::string&)>;

Strings expansions(const std::string& text, const model::Project& project, const model::Target& target) {
  // A row without `arch` is built for whichever the engine has.
  Strings texts;
  for (const std::string& arch : names_of<model::Arch>()) {
    bool known = true;
    const std::string expanded = model::expand_with(text, [&](std::string_view name) {
      const auto value = model::placeholder(project, target, name);
      known = known && (value || name == "arch");
      return value.value_or(arch);
    });
    if (known && !contains(texts, expanded)) texts.push_back(expanded);
  }
  return texts;
}

Obstacle because(std::string message, std::string fix) {
  return {.message = std::move(message), .fix = std::move(fix)};
}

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

/// `validate` and the matrix check only the default framework's axis, since any other may be the user's own.
MaybeObstacle judge_framework(const model::Target& target) {
  const std::string& name = target.framework().name;
  if (&target.framework() == &model::default_framework() || target.is_core() || target.is_companion())
    return std::nullopt;
  const std::string& version = target.framework_version();
  if (version.empty()) {
    if (target.values.has("image")) return std::nullopt;
    return because(
        fmt::format("`framework` is {0}, and this row has no `{0}`", name),
        fmt::format("give its tuple a `{0}`, or limit the wheel with `when: {{{0}: \"*\"}}`", name));
  }
  const model::Spelling spelling = model::canonical_framework(name, version);
  if (spelling.problem.empty() && spelling.text == version) return std::nullopt;
  return because(fmt::format("\"{}\" is not a {} version", printable(version), name),
                 fmt::format("write `{}` as the numbers of a release on PyPI", name));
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
  if (version.empty() || !found->second.package.empty()) return std::nullopt;
  return because(name + " has the version of the row's CUDA",
                 "remove " + version + " from `cuda_components`");
}

MaybeObstacle judge_debian_package(const std::string& name) {
  if (!name.empty() && std::isalnum(static_cast<unsigned char>(name.front())) != 0 &&
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+-.:=~") == std::string::npos)
    return std::nullopt;
  return because(fmt::format("\"{}\" is not the name of a Debian package", printable(name)),
                 "give each entry of `system_packages` one name, or name=version");
}

MaybeObstacle judge_requirement(const std::string& text) {
  if (packaging::parse_requirement(text)) return std::nullopt;
  return because(fmt::format("\"{}\" is not a valid requirement", printable(text)),
                 "write each entry of `build_requires` as pip takes it, such as numpy>=2 or NAME @ URL");
}

MaybeObstacle judge_source(const std::string& origin) {
  try {
    source::index_requirement(origin);
    return std::nullopt;
  } catch (const Error& error) {
    return because(error.what(), error.remedy());
  }
}

class ObstacleList {
 public:
  explicit ObstacleList(const Expander& expand) : expand_(expand) {}

  void add(MaybeObstacle obstacle, const char* key, const std::string& value, bool in_row = false) {
    if (obstacle)
      found.push_back({key, in_row, value, std::move(obstacle->message), std::move(obstacle->fix)});
  }

  void judge_each(const Strings& texts, const char* key, MaybeObstacle (*judge)(const std::string&)) {
    for (const std::string& text : texts) {
      for (const std::string& expanded : expand_(text)) add(judge(expanded), key, text);
    }
  }

  std::vector<Obstacle> found;

 private:
  const Expander& expand_;
};

void judge_packages(const model::Target& target, bool has_cuda, ObstacleList& list) {
  const model::Recipe& recipe = *target.recipe;
  // With an image, only a real run refuses: a file may well list rows that something else builds.
  if (!target.values.has("image"))
    list.add(judge_python(target.python()), "python", target.python(), target.values.has("python"));
  list.add(judge_cuda(target), "cuda", target.cuda(), true);
  list.add(judge_nvcc(target), "nvcc", recipe.nvcc);
  list.add(judge_framework(target), "framework", recipe.framework);
  if (has_cuda) list.judge_each(recipe.cuda_components, "cuda_components", judge_component);
  list.judge_each(recipe.build_requirements, "build_requires", judge_requirement);
  list.judge_each(recipe.system_packages, "system_packages", judge_debian_package);
  if (!recipe.system_packages.empty() && target.values.has("image")) {
    list.add(because("`system_packages` cannot be added to a row's own image",
                     "install them in that `image`, and list them under `overrides:` for the other rows"),
             "system_packages", recipe.system_packages.front());
  }
}

void judge_shipping(const repair::Row& row, ObstacleList& list) {
  for (const repair::Refusal& refusal : repair::find_refusals(row))
    list.add(because(refusal.message, refusal.fix), refusal.key, refusal.value);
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
  if (!target.recipe || !target.recipe->prebuilt.empty()) return {};
  const Expander expand = [&](const std::string& text) {
    try {
      return expansions(text, project, target);
    } catch (const Error&) {
      return Strings();  // an unknown filter, which was reported when the file was read
    }
  };
  ObstacleList list(expand);
  judge_packages(target, !target.cuda().empty(), list);
  const bool has_requirements = !target.recipe->shipping.requirements.empty();
  judge_shipping({target, has_requirements ? model::placeholders(project, target) : model::Variables(),
                  target.cuda(), target.framework_version()},
                 list);
  list.judge_each({target.recipe->source.empty() ? project.source : target.recipe->source}, "source",
                  judge_source);
  return list.found;
}

std::vector<Obstacle> find_obstacles(const model::Target& target, const model::Variables& names) {
  const Expander expand = [&](const std::string& text) {
    return can_expand(text, names) ? Strings{model::expand(text, names)} : Strings();
  };
  ObstacleList list(expand);
  judge_packages(target, names.contains("cuda") && names.at("cuda") != "cpu", list);
  judge_shipping({target, names, target.cuda(), target.framework_version()}, list);
  return list.found;
}

}  // namespace tebuild::environment
