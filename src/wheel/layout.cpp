#include "tebuild/wheel/layout.hpp"

#include <fmt/core.h>

namespace tebuild::wheel {

std::string installed_path(std::string_view member, std::string_view python) {
  const std::string site = fmt::format("/env/lib/python{}/site-packages/", python);
  const std::size_t top = member.find('/');
  const std::size_t second = top == std::string_view::npos ? top : member.find('/', top + 1);
  if (second == std::string_view::npos || !member.substr(0, top).ends_with(".data"))
    return site + std::string(member);
  const std::string_view scheme = member.substr(top + 1, second - top - 1);
  const std::string rest(member.substr(second + 1));
  if (scheme == "purelib" || scheme == "platlib") return site + rest;
  if (scheme == "scripts") return "/env/bin/" + rest;
  if (scheme == "data") return python.empty() ? normal_path("/env/" + rest) : "/env/" + rest;
  return fmt::format("{}{}", headers_folder, member);  // Each distribution has its own folder of headers.
}

std::string installed_folder(std::string_view member) {
  const std::string path = installed_path(member);
  return path.substr(0, path.rfind('/') + 1);
}

std::string normal_path(const std::string& path) {
  constexpr std::string_view python_folder = "/env/lib/python";
  std::string normal = fs::path(path).lexically_normal().string();
  // Some search paths spell out the folder of one Python, such as lib/python3.12.
  if (normal.starts_with(python_folder))
    normal.erase(python_folder.size(), normal.find('/', python_folder.size()) - python_folder.size());
  return normal;
}

std::optional<std::string> after_origin(const std::string& path) {
  const std::string_view rest = without_prefix(path, {"$ORIGIN", "${ORIGIN}"});
  return rest.size() == path.size() ? std::nullopt : std::optional(std::string(rest));
}

Strings search_folders(const Binary& one) {
  std::string origin = installed_folder(one.path);
  origin.pop_back();  // An entry such as $ORIGIN.libs continues the folder's own name.
  Strings folders;
  for (const std::string& entry : one.elf.rpath) {
    if (const auto rest = after_origin(entry)) folders.push_back(normal_path(origin + *rest + "/"));
  }
  return folders;
}

std::string rpath_entry_for(const Binary& one, const std::string& folder) {
  using Path = fs::path;
  const Path steps =
      Path(folder).parent_path().lexically_relative(Path(installed_folder(one.path)).parent_path());
  return steps == "." ? "$ORIGIN" : "$ORIGIN/" + steps.string();
}

}  // namespace tebuild::wheel
