#include "tebuild/source/python_tag.hpp"

#include <algorithm>

#include "tebuild/base/text.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::source {
namespace {

std::string_view after_punctuation(std::string_view text) {
  return text.substr(std::min(text.size(), text.find_first_not_of(" \t\"':=")));
}

/// Every backend writes it as a key and then the tag: `py_limited_api = cp312`, `"py-api": "py3"`.
std::string tags_in_line(std::string_view line) {
  line = line.substr(0, line.find('#'));
  for (const std::string_view key : {"py_limited_api", "py-limited-api", "py-api"}) {
    const std::size_t start = line.find(key);
    if (start == std::string_view::npos) continue;
    const std::string_view value = after_punctuation(line.substr(start + key.size()));
    const std::string tag(value.substr(0, value.find_first_of(" \t\r\"',")));
    if (tag == "py3" || tag == "py2.py3") return tag + "-none";
    if (tag.starts_with("cp3") && packaging::is_number(tag.substr(3))) return tag + "-abi3";
  }
  return {};
}

}  // namespace

PythonTag declared_python_tag(const std::filesystem::path& folder) {
  for (const char* name : {"pyproject.toml", "setup.cfg", "setup.py"}) {
    std::error_code unreadable;
    if (!std::filesystem::is_regular_file(folder / name, unreadable)) continue;
    for (const std::string& line : split(sys::read_file(folder / name), '\n')) {
      if (std::string tags = tags_in_line(line); !tags.empty()) return {std::move(tags), name};
    }
  }
  return {};
}

PythonTag python_tag_in(const model::Variables& config_settings) {
  for (const auto& [name, value] : config_settings) {
    if (std::string tags = tags_in_line(join({name, value}, "=")); !tags.empty())
      return {std::move(tags), "`config_settings`"};
  }
  return {};
}

}  // namespace tebuild::source
