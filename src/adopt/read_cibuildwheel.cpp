#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <utility>

#include "tebuild/adopt/readers.hpp"
#include "tebuild/adopt/versions.hpp"
#include "tebuild/agent/setting_names.hpp"
#include "tebuild/base/embedded.hpp"
#include "tebuild/model/spelling.hpp"

namespace tebuild::adopt {
namespace {

constexpr const char* cibuildwheel_table = "[tool.cibuildwheel]";

const nlohmann::json& linux_option(const ProjectFiles& files, const std::string& key) {
  const nlohmann::json& own = files.pyproject("/tool/cibuildwheel/linux/" + key);
  return own.is_null() ? files.pyproject("/tool/cibuildwheel/" + key) : own;
}

/// Split at spaces outside quotes, as a shell would.
Strings option_words(const nlohmann::json& option) {
  Strings words(1);
  char quote = 0;
  for (const char c : join(texts_of(option), " ")) {
    if (quote == 0 ? c == '"' || c == '\'' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else if (quote == 0 && (c == ' ' || c == '\n' || c == '\t')) {
      words.emplace_back();
    } else {
      words.back() += c;
    }
  }
  std::erase(words, "");
  return words;
}

bool is_selected(const Strings& selectors, const std::string& identifier) {
  return std::ranges::any_of(selectors, [&](const std::string& selector) {
    // cp3{9,10}-* is @(9|10) to fnmatch.
    const std::string pattern =
        replace_all(replace_all(replace_all(selector, "{", "@("), "}", ")"), ",", "|");
    return fnmatch(pattern.c_str(), identifier.c_str(), FNM_EXTMATCH) == 0;
  });
}

void read_selection(const ProjectFiles& files, ProjectSurvey& survey) {
  const Strings build = option_words(linux_option(files, "build"));
  const Strings skip = option_words(linux_option(files, "skip"));
  const Strings named_arches = option_words(linux_option(files, "archs"));
  const bool names_arches = contains(named_arches, "x86_64") != contains(named_arches, "aarch64") &&
                            !contains(join(named_arches, " "), "auto") && !contains(named_arches, "native");
  const bool free_threading = contains(option_words(linux_option(files, "enable")), "cpython-freethreading");
  Strings pythons;
  Strings arches;
  for (const std::string& python : released_pythons()) {
    const std::string tag = "cp" + replace_all(python, ".", "");
    if (python.ends_with('t') && !free_threading && !contains(join(build, " "), tag)) continue;
    for (const std::string& arch : survey.arches) {
      const std::string identifier = fmt::format("{}-manylinux_{}", tag, arch);
      if ((!build.empty() && !is_selected(build, identifier)) || is_selected(skip, identifier) ||
          (names_arches && !contains(named_arches, arch)))
        continue;
      if (!contains(pythons, python)) pythons.push_back(python);
      if (!contains(arches, arch)) arches.push_back(arch);
    }
  }
  if (pythons.empty()) return;
  survey.python.named = pythons;
  survey.python.origin = cibuildwheel_table;
  std::erase_if(survey.arches, [&](const std::string& arch) { return !contains(arches, arch); });
}

/// A table, or NAME=VALUE words.
std::map<std::string, std::string> assignments_in(const nlohmann::json& option) {
  std::map<std::string, std::string> values;
  if (option.is_object()) {
    for (const auto& [name, value] : option.items())
      values[name] = value.is_string() ? text_in(value) : value.dump();
    return values;
  }
  for (const std::string& word : option_words(option)) {
    if (const std::size_t sign = word.find('='); sign != std::string::npos)
      values[word.substr(0, sign)] = word.substr(sign + 1);
  }
  return values;
}

/// Moves -DCMAKE_CUDA_ARCHITECTURES=… out of CMake's arguments, since `sm` decides that.
std::string without_gpus(const std::string& arguments, ProjectSurvey& survey) {
  Strings kept;
  for (const std::string& word : split(arguments, ' ')) {
    const std::string_view gpus = without_prefix(word, {"-DCMAKE_CUDA_ARCHITECTURES="});
    if (gpus.size() == word.size()) {
      kept.push_back(word);
    } else {
      survey.gpus.add(agent::gpus_in_list(gpus));
    }
  }
  return join(kept, " ");
}

void read_settings(const ProjectFiles& files, const std::string& key, Settings& settings,
                   ProjectSurvey& survey) {
  static const Strings chosen_by_tebuild = embedded_list("data/project-names.json", "variables_of_tebuild");
  for (const auto& [name, given] : assignments_in(linux_option(files, key))) {
    if (contains(chosen_by_tebuild, name)) continue;
    if (name.ends_with("CUDA_ARCH_LIST") || name.ends_with("CUDA_ARCHITECTURES") || name == "CUDAARCHS") {
      survey.gpus.add(agent::gpus_in_list(given));
      continue;
    }
    const std::string value = without_gpus(given, survey);
    const bool is_plain = value.find_first_of("$`{[") == std::string::npos && !value.starts_with('/') &&
                          !contains(value, "=/") &&
                          model::is_identifier(replace_all(name, ".", key == "environment" ? "." : "_"));
    if (!is_plain) {
      survey.warnings.push_back(
          fmt::format("{} of {} is left out, since it depends on that build's shell or files",
                      printable(name), cibuildwheel_table));
    } else if (!value.empty() || given.empty()) {
      settings[name] = {value, fmt::format("from {}", cibuildwheel_table),
                        agent::is_switch_for("cuda", name)};
    }
  }
}

}  // namespace

void read_cibuildwheel(const ProjectFiles& files, ProjectSurvey& survey) {
  if (!files.pyproject("/tool/cibuildwheel").is_object()) return;
  survey.gpus_origin = cibuildwheel_table;
  read_selection(files, survey);
  read_settings(files, "environment", survey.wheel["env"], survey);
  read_settings(files, "config-settings", survey.wheel["config_settings"], survey);
  for (const auto& [key, ours] :
       {std::pair{"before-all", "system_packages"}, std::pair{"before-build", "before_build"},
        std::pair{"test-command", "test.command"}, std::pair{"overrides", "overrides"}}) {
    const nlohmann::json& option = linux_option(files, key);
    if (option.is_string() ? !option.get_ref<const std::string&>().empty() : !option.empty())
      survey.warnings.push_back(
          fmt::format("`{}` of {} is left out; the nearest key is `{}`", key, cibuildwheel_table, ours));
  }
}

}  // namespace tebuild::adopt
