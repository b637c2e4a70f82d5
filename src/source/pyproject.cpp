#include "tebuild/source/pyproject.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>

#include "tebuild/base/error.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::source {
namespace {

toml::table parse_toml(std::string_view text, const std::filesystem::path& file) {
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw Error(ExitCode::failed, fmt::format("{}:{}:{}: not valid TOML: {}", printable(file.string()),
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

}  // namespace

Pyproject parse_pyproject(std::string_view text, const std::filesystem::path& file) {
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

Pyproject read_pyproject(const std::filesystem::path& folder) {
  const std::filesystem::path file = folder / "pyproject.toml";
  return std::filesystem::is_regular_file(file) ? parse_pyproject(sys::read_file(file), file) : Pyproject{};
}

nlohmann::json read_pyproject_tables(const std::filesystem::path& folder) {
  const std::filesystem::path file = folder / "pyproject.toml";
  if (!std::filesystem::is_regular_file(file)) return nlohmann::json::object();
  std::stringstream json;
  json << toml::json_formatter(parse_toml(sys::read_file(file), file));
  return nlohmann::json::parse(json);
}

Ini read_setup_cfg(const std::filesystem::path& folder) {
  const std::filesystem::path file = folder / "setup.cfg";
  return std::filesystem::is_regular_file(file) ? parse_ini(sys::read_file(file)) : Ini();
}

}  // namespace tebuild::source
