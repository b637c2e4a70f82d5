#include "tebuild/agent/corrections.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include "tebuild/base/embedded.hpp"
#include "tebuild/base/text.hpp"
#include "tebuild/model/framework.hpp"
#include "tebuild/model/providers.hpp"
#include "tebuild/sys/url.hpp"
#include "tebuild/wheel/libraries.hpp"

namespace tebuild::agent {
namespace {

const nlohmann::json& missing_key_data() {
  static const auto data = nlohmann::json::parse(embedded_file("data/missing-keys.json"));
  return data;
}

Correction fix_named(const std::string& name) {
  const nlohmann::json& fix = missing_key_data().at("fixes").at(name);
  return {.key = fix.value("key", ""),
          .name = fix.value("name", ""),
          .value = fix.value("value", ""),
          .reason = fix.value("reason", ""),
          .advice = fix.value("advice", "")};
}

/// The name that follows `before` in the line, if `after` follows that.
std::string name_between(std::string_view line, const std::string& before, const std::string& after) {
  const std::size_t at = line.find(before);
  if (at == std::string_view::npos) return {};
  line.remove_prefix(at + before.size());
  const std::size_t end = after.empty() ? line.find_first_of(": \r") : line.find(after);
  if (!after.empty() && end == std::string_view::npos) return {};
  const std::string_view name = line.substr(0, end);
  return sys::is_plain_name(name, "/") ? std::string(name) : "";
}

Correction addition(const std::string& key, const std::string& item, const std::string& needed) {
  return {.key = key,
          .name = item,
          .reason = fmt::format("the {} needs {}", key == "requires" ? "wheel" : "build", needed),
          .advice = fmt::format("add {} to `{}`", item, key),
          .missing = needed,
          .group = key};
}

/// Only an extension has a framework from its row. A package that is merely named like a module may be
/// anyone's, so none is guessed.
Correction key_for_module(const std::string& module, model::WheelKind kind) {
  const std::string top = module.substr(0, module.find('.'));
  for (const model::Framework& framework : model::frameworks()) {
    if (top != framework.module || kind != model::WheelKind::extension) continue;
    const bool is_default = &framework == &model::default_framework();
    return {.key = framework.name,
            .reason = "the build needs it",
            .advice = fmt::format(
                "give the row a `{}`{}", framework.name,
                is_default ? "" : fmt::format(", and the wheel `framework: {}`", framework.name))};
  }
  const std::string package = model::package_of(top);
  if (!package.empty()) return addition("build_requires", package, top);
  return {.advice = fmt::format("add the package that has {} to `build_requires`", module)};
}

Correction key_for_file(const std::string& name, model::WheelKind kind) {
  if (name == "cuda.h" || name.starts_with("cuda_runtime") || name.starts_with("cudart") ||
      name == "CUDAToolkit" || lowercase(name) == "cuda")
    return fix_named("add_cuda");
  if (const std::string component = model::component_of(name); !component.empty())
    return addition("cuda_components", component, name);
  if (const std::string library = model::library_of(name); !library.empty())
    return addition("libraries", library, name);
  if (contains(missing_key_data().at("debian_programs").get<Strings>(), name))
    return addition("system_packages", name, name);
  const std::string folder = lowercase(name.substr(0, name.find('/')));
  const bool is_pythons = contains(missing_key_data().at("packages_with_headers").get<Strings>(), folder);
  return is_pythons ? key_for_module(folder, kind) : Correction();
}

Correction key_for_phrase(std::string_view line, const char* list) {
  for (const nlohmann::json& phrase : missing_key_data().at(list)) {
    if (contains(line, phrase.at("text").get<std::string>())) return fix_named(phrase.at("fix"));
  }
  return {};
}

Correction key_of_row(std::string_view line, model::WheelKind kind) {
  if (Correction fix = key_for_phrase(line, "phrases"); !fix.key.empty() || !fix.advice.empty()) return fix;
  // CMake prints these for what a project can do without.
  if (line.starts_with("-- ")) return {};
  for (const nlohmann::json& marks : missing_key_data().at("not_found")) {
    const std::string name = name_between(line, marks.at("before"), marks.at("after"));
    if (Correction fix = name.empty() ? Correction() : key_for_file(name, kind); !fix.key.empty()) return fix;
  }
  for (const nlohmann::json& program : missing_key_data().at("debian_programs")) {
    const std::string name = program;
    if (contains_any(line, {" " + name + ": not found", " " + name + ": command not found"}))
      return addition("system_packages", name, name);
  }
  return {};
}

/// The name that the line says is undeclared or missing, if a later glibc or kernel has brought it.
std::string newer_system_name(std::string_view line) {
  static const Strings patterns = embedded_list("data/newer-system-names.json", "names");
  static const Strings complaints = missing_key_data().at("undeclared");
  if (!contains_any(line, complaints)) return {};
  std::string words(line.substr(0, line.find("did you mean")));
  std::ranges::replace_if(
      words, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_' && c != '/' && c != '.'; }, ' ');
  for (const std::string& word : split(words, ' ')) {
    if (matches_any(patterns, word)) return word;
  }
  return {};
}

std::string missing_module_in(std::string_view line) {
  const std::string module = name_between(line, "ModuleNotFoundError: No module named '", "'");
  return module.empty() ? name_between(line, " imports ", ", which pip") : module;
}

Correction key_for_build(std::string_view line, const BuilderFacts& builder) {
  if (const std::string name = builder.has_old_glibc ? newer_system_name(line) : ""; !name.empty()) {
    return {
        .key = "manylinux",
        .value = "2_35",
        .reason = "glibc 2.28 lacks " + name,
        .advice = fmt::format("a `manylinux` below 2_35 compiles against the headers of glibc 2.28 and its "
                              "kernel, which lack {}: set `manylinux: 2_35`, or have the code define it",
                              name)};
  }
  if (const std::string module = missing_module_in(line); !module.empty())
    return key_for_module(module, builder.kind);
  Correction fix = key_of_row(line, builder.kind);
  const bool is_companion = builder.kind == model::WheelKind::pure || builder.kind == model::WheelKind::sdist;
  return is_companion && !fix.advice.empty() && fix.key != "build_requires" ? fix_named("skip_compiling")
                                                                            : fix;
}

/// `test.imports` get no stand-in for a library, whereas the wheel's modules and their packages do.
Correction key_for_system_library(const std::string& soname) {
  return {.key = "test.imports",
          .reason = fmt::format("an import needs {}, which the test's container lacks", soname),
          .advice = fmt::format("the test's container has no {}: leave that import out of `test.imports`; "
                                "the wheel's extension modules are still imported, with a stand-in for it",
                                soname)};
}

/// A finding has a fix of its own, so most of these have no advice.
Correction key_for_finding(std::string_view line) {
  if (const std::string soname = wheel::library_missed_in(line);
      contains(line, "ImportError: " + soname) && wheel::comes_with_system_libraries(soname))
    return key_for_system_library(soname);
  const std::string module = missing_module_in(line);
  const std::string package = model::package_of(module.substr(0, module.find('.')));
  if (package.empty()) return key_for_phrase(line, "findings");
  Correction fix = addition("requires", package, module);
  fix.advice.clear();
  return fix;
}

/// A project that leaves a package to an extra has not forgotten it, so the wheel must not require it.
Corrections keys_for_extras(const ExtrasByModule& extras) {
  Corrections found;
  for (const auto& [module, requirements] : extras) {
    const std::string reason = "users choose an extra for " + module;
    for (const std::string& requirement : requirements)
      found.push_back({.key = "test.requires", .name = requirement, .reason = reason, .group = "extras"});
    found.push_back({.key = "waive",
                     .name = "undeclared-import of " + module,
                     .value = fmt::format("{{rule: undeclared-import, match: [{}]}}", module),
                     .reason = reason,
                     .group = "extras"});
  }
  return found;
}

}  // namespace

Corrections corrections_in_log(const Symptoms& symptoms, const BuilderFacts& builder) {
  const bool is_of_build = symptoms.cause == Cause::build || symptoms.cause == Cause::compiler;
  const bool is_of_wheel = is_of_built_file(symptoms.cause);
  if (!is_of_build && !is_of_wheel) return {};
  Corrections found = keys_for_extras(symptoms.left_to_extras);
  for (const std::string& line : split(symptoms.headline + "\n" + symptoms.excerpt, '\n')) {
    const Correction fix = is_of_build ? key_for_build(line, builder) : key_for_finding(line);
    const auto is_same = [&](const Correction& other) { return other.changes_same_as(fix); };
    if ((!fix.key.empty() || !fix.advice.empty()) && std::ranges::none_of(found, is_same))
      found.push_back(fix);
  }
  return found;
}

std::string advice_among(const Corrections& corrections) {
  const auto first = std::ranges::find_if(
      corrections, [](const Correction& one) { return !one.is_guess && !one.advice.empty(); });
  return first == corrections.end() ? "" : first->advice;
}

}  // namespace tebuild::agent
