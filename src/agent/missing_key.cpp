#include "tebuild/agent/corrections.hpp"
#include "tebuild/agent/failure.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include "tebuild/base/embedded.hpp"
#include "tebuild/base/text.hpp"
#include "tebuild/model/framework.hpp"
#include "tebuild/model/providers.hpp"
#include "tebuild/sys/url.hpp"

namespace tebuild::agent {
namespace {

const nlohmann::json& missing_key_data() {
  static const auto data = nlohmann::json::parse(embedded_file("data/missing-keys.json"));
  return data;
}

std::string fix_named(const std::string& name) { return missing_key_data().at("fixes").at(name); }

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

std::string key_for_file(const std::string& name) {
  if (name == "cuda.h" || name.starts_with("cuda_runtime") || name.starts_with("cudart"))
    return fix_named("add_cuda");
  if (const std::string component = model::component_of(name); !component.empty())
    return fmt::format("add {} to `cuda_components`", component);
  const std::string library = model::library_of(name);
  return library.empty() ? "" : fmt::format("add {} to `libraries`", library);
}

/// Only an extension has a framework from its row.
std::string key_for_module(const std::string& module, model::WheelKind kind) {
  for (const model::Framework& framework : model::frameworks()) {
    if (module != framework.module) continue;
    if (kind != model::WheelKind::extension) return fmt::format("add {} to `build_requires`", framework.name);
    const bool is_default = &framework == &model::default_framework();
    return fmt::format("give the row a `{}`{}", framework.name,
                       is_default ? "" : fmt::format(", and the wheel `framework: {}`", framework.name));
  }
  return fmt::format("add the package that has {} to `build_requires`", module);
}

std::string key_of_row(std::string_view line) {
  for (const nlohmann::json& phrase : missing_key_data().at("phrases")) {
    if (contains(line, phrase.at("text").get<std::string>())) return fix_named(phrase.at("fix"));
  }
  // CMake prints these for what a project can do without.
  if (line.starts_with("-- ")) return {};
  for (const nlohmann::json& marks : missing_key_data().at("not_found")) {
    const std::string name = name_between(line, marks.at("before"), marks.at("after"));
    if (std::string fix = name.empty() ? "" : key_for_file(name); !fix.empty()) return fix;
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

std::string key_for_line(std::string_view line, const BuilderFacts& builder) {
  if (const std::string name = builder.has_old_glibc ? newer_system_name(line) : ""; !name.empty()) {
    return fmt::format(
        "a `manylinux` below 2_35 compiles against the headers of glibc 2.28 and its kernel, which lack {}: "
        "set `manylinux: 2_35`, or have the code define it",
        name);
  }
  const std::string module = name_between(line, "ModuleNotFoundError: No module named '", "'");
  if (!module.empty()) return key_for_module(module, builder.kind);
  const std::string fix = key_of_row(line);
  const bool is_companion = builder.kind == model::WheelKind::pure || builder.kind == model::WheelKind::sdist;
  return is_companion && !fix.empty() ? fix_named("skip_compiling") : fix;
}

}  // namespace

std::string key_to_add(std::string_view headline, std::string_view excerpt, const BuilderFacts& builder) {
  std::string fix = key_for_line(headline, builder);
  for (const std::string& line : split(excerpt, '\n')) {
    if (fix.empty()) fix = key_for_line(line, builder);
  }
  return fix;
}

}  // namespace tebuild::agent
