#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "tebuild/adopt/first_file.hpp"
#include "tebuild/adopt/yaml_text.hpp"
#include "tebuild/model/framework.hpp"
#include "tebuild/model/recipe_keys.hpp"

namespace tebuild::adopt {
namespace {

/// Those of one section, such as "test.", in the order of the table of keys.
std::string keys_text(const WheelKeys& keys, const std::string& indent, std::string_view section = {}) {
  std::string text;
  for (const model::RecipeKey& key : model::recipe_keys()) {
    const auto found = keys.find(std::string(key.name));
    const std::size_t own_name = key.name.find('.') + 1;
    if (found == keys.end() || found->second.empty() || key.name.substr(0, own_name) != section) continue;
    const bool is_mapping = key.name == "env" || key.name == "config_settings";
    text +=
        fmt::format("{}{}:{}", indent, key.name.substr(own_name), found->second.contains("") ? " " : "\n");
    for (const auto& [name, setting] : found->second) {
      if (!name.empty()) text += indent + (is_mapping ? "  " + yaml_scalar(name) + ": " : "  - ");
      text += is_mapping              ? yaml_quoted(setting.value)
              : setting.value.empty() ? yaml_scalar(name)
                                      : setting.value;
      text += yaml_comment(setting.comment) + "\n";
    }
  }
  return text;
}

/// `build_requires` replaces the project's own list, so it repeats that.
void repeat_declared_requirements(const ProjectSurvey& project, WheelKeys& keys) {
  if (keys["build_requires"].empty()) return;
  for (const std::string& requirement : project.declared_requirements) {
    if (packaging::requirement_name(requirement) != model::default_framework().name)
      keys["build_requires"].emplace(requirement, Setting{.comment = "from [build-system]"});
  }
}

/// What makes the wheel install and load on a bare machine. See docs/shipping.md.
void add_shipping_keys(const ProjectSurvey& project, const Tuples& tuples, WheelKeys& keys) {
  const auto has = [](const std::string& key) {
    return [key](const model::Tuple& tuple) { return tuple.has(key); };
  };
  // A row's own image decides its glibc, its CUDA and its framework.
  if (!project.compiles || std::ranges::any_of(tuples, has("image"))) {
    std::erase_if(keys, [](const auto& key) { return key.first == "libraries" || key.first == "bundle"; });
    return;
  }
  keys["platform"][""] = {"manylinux", "PyPI refuses a plain linux tag"};
  keys["manylinux"].emplace("", Setting{"2_28", "the oldest glibc to run on"});
  if (!keys["libraries"].empty()) keys["bundle"][""] = {"true", "copy those libraries into the wheel"};
  if (project.uses_cuda && std::ranges::any_of(tuples, has("cuda")))
    keys["cuda_runtime"][""] = {"pip", "require the NVIDIA packages that it needs"};
  if (project.uses_framework && std::ranges::all_of(tuples, has(model::default_framework().name)))
    keys["pin_torch"][""] = {"true", "require the torch that it was built against"};
}

WheelKeys keys_of_wheel(const ProjectSurvey& project, const WheelNames& names) {
  WheelKeys keys = project.wheel;
  const auto add = [&](const char* key, const std::string& value, const std::string& comment) {
    if (!value.empty()) keys[key][""] = {yaml_scalar(value), comment};
  };
  add("directory", project.layout.directory, "its setup.py or pyproject.toml is there");
  add("framework", project.other_framework, "the build needs it");
  add("asset", project.asset, "the name that setup.py downloads");
  add("local_version", names.local_version, "tells the rows' wheels apart");
  if (!names.shared_by.empty()) {
    keys["shared_by"][""] = {yaml_list(names.shared_by),
                             names.shared_by.back() == "python"
                                 ? "built on the lowest, and tested on each"
                                 : "guess: it includes only the stable ABI's headers"};
  }
  if (names.go_to_pypi) {
    keys["publish_to"][""] = {project.repository.empty() ? "[pypi]" : "[pypi, github]",
                              "guess: to PyPI, since " + project.pypi_origin};
  }
  for (const std::string& component :
       project.uses_framework ? model::default_framework().cuda_components : Strings())
    keys["cuda_components"].erase(component);
  repeat_declared_requirements(project, keys);
  add_shipping_keys(project, names.tuples, keys);
  return keys;
}

/// Moves the switches that turn CUDA on out of `keys`, if some rows are for `cuda: cpu`.
std::string overrides_text(const Tuples& tuples, WheelKeys& keys) {
  const auto is_cpu = [](const model::Tuple& tuple) { return tuple.get("cuda") == "cpu"; };
  WheelKeys for_cuda;
  for (auto& [key, settings] : keys) {
    for (const auto& [name, setting] : Settings(settings)) {
      if (setting.needs_cuda && std::ranges::any_of(tuples, is_cpu))
        for_cuda[key].insert(settings.extract(name));
    }
  }
  std::string text;
  if (!for_cuda.empty() && !std::ranges::all_of(tuples, is_cpu))
    text +=
        "      - when: {cuda: \"!=cpu\"} # the other rows have no CUDA\n" + keys_text(for_cuda, "        ");
  std::set<std::string> compilers;
  for (const model::Tuple& tuple : tuples) {
    if (tuple.has("nvcc") && compilers.insert(tuple.get("nvcc")).second)
      text += fmt::format("      - {{when: {{nvcc: {0}}}, nvcc: {0}}} # compile with that toolkit\n",
                          tuple.get("nvcc"));
  }
  return text.empty() ? "" : "    overrides:\n" + text;
}

std::string sdist_text(const ProjectSurvey& project, const Tuples& tuples) {
  const model::Framework& framework = model::default_framework();
  WheelKeys keys = project.sdist;
  keys["publish_to"][""] = {"[pypi]", "guess: to PyPI, since " + project.pypi_origin};
  Settings& requirements = keys["build_requires"];
  if (project.wheel.contains("build_requires"))
    requirements.merge(Settings(project.wheel.at("build_requires")));
  if (requirements.erase(framework.name) > 0 || project.setup_imports_framework) {
    const std::string& version = tuples.back().get(framework.name);
    requirements[framework.name + (version.empty() ? "" : "==" + version)] = {.comment =
                                                                                  "setup.py imports it"};
    if (project.uses_cuda)
      keys["env"].emplace("CUDA_HOME",
                          Setting{"/usr/local/cuda", "guess: setup.py wants it, even for an sdist"});
  }
  repeat_declared_requirements(project, keys);
  return "\ncompanions:\n  sdist: # for the machines that no wheel fits\n" + keys_text(keys, "    ");
}

}  // namespace

std::string wheels_text(const ProjectSurvey& project, const WheelNames& names) {
  const model::Framework& framework = model::default_framework();
  WheelKeys keys = keys_of_wheel(project, names);
  const std::string overrides = overrides_text(names.tuples, keys);
  Strings imports = project.imports;
  // Its libraries are found only once it is loaded.
  if (project.uses_framework) imports.insert(imports.begin(), framework.module);
  std::string test;
  if (!imports.empty())
    test = fmt::format("      imports: {} # guess: imported in a clean container, after `pip install`\n",
                       yaml_list(imports));
  test += keys_text(keys, "      ", "test.");
  return fmt::format("wheels:\n  {}:\n", project.uses_framework ? framework.name : "extension") +
         keys_text(keys, "    ") + overrides + (test.empty() ? "" : "    test:\n" + test) +
         (project.has_sdist ? sdist_text(project, names.tuples) : "");
}

}  // namespace tebuild::adopt
