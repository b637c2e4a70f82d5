#include "tebuild/agent/missing_key.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <nlohmann/json.hpp>

#include "tebuild/base/embedded.hpp"
#include "tebuild/base/text.hpp"
#include "tebuild/model/framework.hpp"
#include "tebuild/model/providers.hpp"

namespace tebuild::agent {
namespace {

constexpr std::string_view add_cuda = "give the row a `cuda`, such as `cuda: 13.0`";
constexpr std::string_view add_sm =
    "give the row an `sm`, such as `sm: \"90;100\"`: a build has no GPU to ask";
constexpr std::string_view add_switch =
    "a build has no GPU: set the project's switch, such as FORCE_CUDA, under `env`";
constexpr std::string_view narrow_sm =
    "the code needs another GPU: remove that target from `sm`, or name its variant, such as 90a";
constexpr std::string_view skip_compiling =
    "a companion has no row, and so no CUDA or compiler: set the project's switch that does without them "
    "under "
    "`env`, or add the pip package that it looks for to `build_requires`";

struct Phrase {
  std::string_view text;
  std::string_view fix;
};

constexpr auto phrases = std::to_array<Phrase>({
    {"CUDA_HOME environment variable is not set", add_cuda},
    {"No CMAKE_CUDA_COMPILER could be found", add_cuda},
    {"Failed to find nvcc", add_cuda},
    {"Could not find nvcc", add_cuda},
    {"Specify CUDA_TOOLKIT_ROOT_DIR", add_cuda},
    {"Could not find suitable CUDA compiler", add_cuda},
    {"nvcc: not found", add_cuda},
    {"nvcc: command not found", add_cuda},
    {"nvcc: No such file", add_cuda},
    {"No such file or directory: 'nvcc'", add_cuda},
    {"in _get_cuda_arch_flags", add_sm},
    {"CUDA_ARCHITECTURES is empty for target", add_sm},
    {"CUDA_ARCHITECTURES is set to \"native\"",
     "give the row an `sm`, and pass it on: `config_settings: {cmake.define.CMAKE_CUDA_ARCHITECTURES: "
     "\"{sm}\"}`, "
     "or that -D option in the project's variable under `env`"},
    {"Unknown CUDA arch (", "this torch does not know that GPU: remove it from `sm`, or use a later `torch`"},
    {"Unsupported gpu architecture",
     "the project names a GPU that this CUDA does not know: set `sm` and `force_gencode: true`"},
    {"not supported on .target", narrow_sm},
    {"requires .target sm_", narrow_sm},
    {"Found no NVIDIA driver", add_switch},
    {"No CUDA GPUs are available", add_switch},
    {"CUDA driver version is insufficient", add_switch},
    {"CUDA driver is a stub library", add_switch},
    {"CUDA is not available", add_switch},
});

/// What tools print around the name of a header or library that they did not find.
struct NotFound {
  std::string_view before;
  std::string_view after;
};

constexpr auto not_found = std::to_array<NotFound>({
    {"fatal error: ", ": No such file"},            // gcc
    {"cannot open source file \"", "\""},           // nvcc
    {"cannot find -l:lib", ""},                     // ld
    {"cannot find -l", ""},                         //
    {"\"CUDA::", "\""},                             // CMake: an imported target
    {"  CUDA::", ""},                               //
    {"CUDA_", "_LIBRARY (ADVANCED)"},               // CMake's FindCUDA
    {"Could NOT find ", ""},                        // CMake
    {"find requested CUDA module '", "'"},          // meson
    {"shared or static library '", "' not found"},  //
});

/// The name that follows `before` in the line, if `after` follows that.
std::string name_between(std::string_view line, const NotFound& marks) {
  const std::size_t at = line.find(marks.before);
  if (at == std::string_view::npos) return {};
  line.remove_prefix(at + marks.before.size());
  const std::size_t end = marks.after.empty() ? line.find_first_of(": \r") : line.find(marks.after);
  if (!marks.after.empty() && end == std::string_view::npos) return {};
  const std::string_view name = line.substr(0, end);
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-./").find(static_cast<char>(c)) != std::string_view::npos;
  };
  return std::ranges::all_of(name, is_allowed) ? std::string(name) : "";
}

std::string key_for_file(const std::string& name) {
  if (name == "cuda.h" || name.starts_with("cuda_runtime") || name.starts_with("cudart"))
    return std::string(add_cuda);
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
  for (const Phrase& phrase : phrases) {
    if (contains(line, phrase.text)) return std::string(phrase.fix);
  }
  // CMake prints these for what a project can do without.
  if (line.starts_with("-- ")) return {};
  for (const NotFound& marks : not_found) {
    const std::string name = name_between(line, marks);
    if (std::string fix = name.empty() ? "" : key_for_file(name); !fix.empty()) return fix;
  }
  return {};
}

/// The name that the line says is undeclared or missing, if a later glibc or kernel has brought it.
std::string newer_system_name(std::string_view line) {
  static const Strings patterns =
      nlohmann::json::parse(embedded_file("data/newer-system-names.json")).at("names");
  constexpr std::array complaints = {"undeclared",           "not declared", "not been declared", "undefined",
                                     "implicit declaration", "No such file", "cannot open source"};
  if (std::ranges::none_of(complaints, [&](const char* words) { return contains(line, words); })) return {};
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
        "set "
        "`manylinux: 2_35`, or have the code define it",
        name);
  }
  const std::string module = name_between(line, {"ModuleNotFoundError: No module named '", "'"});
  if (!module.empty()) return key_for_module(module, builder.kind);
  const std::string fix = key_of_row(line);
  const bool is_companion = builder.kind == model::WheelKind::pure || builder.kind == model::WheelKind::sdist;
  return is_companion && !fix.empty() ? std::string(skip_compiling) : fix;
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
