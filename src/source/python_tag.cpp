#include "tebuild/source/python_tag.hpp"

#include <nlohmann/json.hpp>
#include <regex>

#include "tebuild/source/pyproject.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::source {
namespace {

std::string tags_for_api(const std::string& api) {
  if (api == "py3" || api == "py2.py3") return api + "-none";
  return api.starts_with("cp3") && api.find_first_not_of("0123456789", 3) == std::string::npos ? api + "-abi3"
                                                                                               : "";
}

/// An override of scikit-build-core applies under conditions that only a build can judge.
std::string api_in_pyproject(const std::filesystem::path& folder) {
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
std::string api_in_setup_script(const std::filesystem::path& file) {
  static const std::regex option(
      R"(["']bdist_wheel["']\s*:\s*\{\s*["']py_limited_api["']\s*:\s*["'](\w+)["'][\s,]*\}[\s,]*\}\s*[,)])");
  const std::string text = std::filesystem::is_regular_file(file) ? sys::read_file(file) : "";
  std::smatch found;
  return std::regex_search(text, found, option) ? found.str(1) : "";
}

}  // namespace

PythonTag declared_python_tag(const std::filesystem::path& folder) {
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
