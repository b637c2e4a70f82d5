#include "tebuild/source/pyproject.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <regex>
#include <sstream>

#include "tebuild/base/error.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::source {
namespace {

toml::table parse_toml(std::string_view text, const fs::path& file) {
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw Error(fmt::format("{}:{}:{}: not valid TOML: {}", printable(file.string()),
                            error.source().begin.line, error.source().begin.column,
                            printable(error.description())));
  }
}

/// From the table's header line up to the next header. A table that is written in another way has no
/// lines of its own, so it takes the whole text.
std::string build_system_text(std::string_view text, const toml::table* table) {
  if (table == nullptr) return std::string(contains(text, "build-system") ? text : "");
  const Strings lines = split(text, '\n');
  const std::size_t header = table->source().begin.line - 1;
  if (!trim(lines.at(header)).starts_with("[build-system]")) return std::string(text);
  std::size_t end = header + 1;
  for (const auto& [key, value] : *table) {
    if (!value.is_table()) end = std::max<std::size_t>(end, value.source().end.line);
  }
  while (end < lines.size() && !trim(lines[end]).starts_with('[')) ++end;
  std::string found;
  for (std::size_t line = header; line < std::min(end, lines.size()); ++line) found += lines[line] + "\n";
  return found;
}

std::string tags_for_api(const std::string& api) {
  if (api == "py3" || api == "py2.py3") return api + "-none";
  return api.starts_with("cp3") && api.find_first_not_of("0123456789", 3) == std::string::npos ? api + "-abi3"
                                                                                               : "";
}

/// An override of scikit-build-core applies under conditions that only a build can judge.
std::string api_in_pyproject(const fs::path& folder) {
  const nlohmann::json values = read_pyproject_tables(folder).flatten();
  std::string api;
  for (const auto& [path, value] : values.items()) {
    if (!value.is_string()) continue;
    if (path.starts_with("/tool/scikit-build/overrides/") && path.ends_with("/wheel/py-api")) return {};
    const std::string key = replace_all(path, "_", "-");
    if (key == "/tool/scikit-build/wheel/py-api" || key == "/tool/distutils/bdist-wheel/py-limited-api")
      api = value;
  }
  return api;
}

/// Only a literal in the options of the `setup` call itself is certain.
std::string api_in_setup_script(const fs::path& file) {
  static const std::regex option(
      R"(["']bdist_wheel["']\s*:\s*\{\s*["']py_limited_api["']\s*:\s*["'](\w+)["'][\s,]*\}[\s,]*\}\s*[,)])");
  const std::string text = fs::is_regular_file(file) ? sys::read_file(file) : "";
  std::smatch found;
  return std::regex_search(text, found, option) ? found.str(1) : "";
}

}  // namespace

Pyproject parse_pyproject(std::string_view text, const fs::path& file) {
  text = without_prefix(text, {"\xEF\xBB\xBF"});
  const toml::table root = parse_toml(text, file);
  const toml::table* build_system = root["build-system"].as_table();
  Pyproject read{.name = root["project"]["name"].value_or(""),
                 .version = root["project"]["version"].value_or(""),
                 .has_build_system = build_system != nullptr,
                 .build_system_text = build_system_text(text, build_system)};
  if (const toml::table* urls = root["project"]["urls"].as_table()) {
    for (const auto& [label, url] : *urls) read.urls.emplace(label.str(), url.value_or(""));
  }
  if (const toml::array* requirements = root["build-system"]["requires"].as_array()) {
    for (const toml::node& entry : *requirements) read.build_requirements.emplace_back(entry.value_or(""));
  }
  return read;
}

Pyproject read_pyproject(const fs::path& folder) {
  const fs::path file = folder / "pyproject.toml";
  return fs::is_regular_file(file) ? parse_pyproject(sys::read_file(file), file) : Pyproject{};
}

nlohmann::json read_pyproject_tables(const fs::path& folder) {
  const fs::path file = folder / "pyproject.toml";
  if (!fs::is_regular_file(file)) return nlohmann::json::object();
  std::stringstream json;
  json << toml::json_formatter(parse_toml(sys::read_file(file), file));
  return nlohmann::json::parse(json);
}

Ini read_setup_cfg(const fs::path& folder) {
  const fs::path file = folder / "setup.cfg";
  return fs::is_regular_file(file) ? parse_ini(sys::read_file(file)) : Ini();
}

PythonTag declared_python_tag(const fs::path& folder) {
  try {
    for (const auto& [api, origin] :
         {std::pair(api_in_pyproject(folder), "pyproject.toml"),
          std::pair(join(read_setup_cfg(folder)["bdist_wheel.py_limited_api"], ""), "setup.cfg"),
          std::pair(api_in_setup_script(folder / "setup.py"), "setup.py")}) {
      if (!api.empty()) return {tags_for_api(api), origin};
    }
  } catch (const Error&) {
    return {};  // the build reports a file that cannot be read
  }
  return {};
}

PythonTag python_tag_in(const model::TemplateMap& config_settings) {
  constexpr std::string_view option = "--py-limited-api=";
  for (const auto& [name, value] : config_settings) {
    if (name.ends_with("wheel.py-api")) return {tags_for_api(value.text()), "`config_settings`"};
    for (const std::string& word : split(value.text(), ' ')) {
      if (word.starts_with(option)) return {tags_for_api(word.substr(option.size())), "`config_settings`"};
    }
  }
  return {};
}

}  // namespace tebuild::source
