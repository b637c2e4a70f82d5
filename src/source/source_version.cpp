#include "tebuild/source/source_version.hpp"

#include <algorithm>

#include "tebuild/packaging/version.hpp"
#include "tebuild/source/pyproject.hpp"
#include "tebuild/source/sdist.hpp"
#include "tebuild/sys/files.hpp"

namespace tebuild::source {
namespace {

std::optional<SourceVersion> stated(std::string_view text, const std::string& origin, bool certain) {
  const auto version = packaging::normalize_version(text);
  return version ? std::optional(SourceVersion{*version, origin, certain}) : std::nullopt;
}

/// The value in the first line of a Python file that assigns to `name`.
std::string assigned_in(const fs::path& file, std::string_view name) {
  for (const std::string& line : split(sys::read_file(file), '\n')) {
    const Strings sides = split(line.substr(0, line.find('#')), '=');
    if (sides.size() != 2 || trim(sides[0].substr(0, sides[0].find(':'))) != name) continue;
    std::string value = sides[1];
    std::erase_if(value, [](char c) { return c == '"' || c == '\'' || c == ','; });
    return std::string(trim(value));
  }
  return {};
}

std::optional<SourceVersion> from_metadata(const fs::path& folder) {
  if (auto found = stated(is_unpacked_sdist(folder) ? sdist_version(folder) : "", "PKG-INFO", true))
    return found;
  if (auto found = stated(read_pyproject(folder).version, "pyproject.toml", true)) return found;
  return stated(join(read_setup_cfg(folder)["metadata.version"], ""), "setup.cfg", true);
}

std::string version_in(const fs::path& file) {
  if (file.extension() != ".py") return std::string(trim(sys::read_file(file)));
  return assigned_in(file, file.filename() == "setup.py" ? "version" : "__version__");
}

/// Looks in the folder and, in order of name, in those right below it.
std::optional<SourceVersion> from_version_file(const fs::path& root) {
  std::vector<fs::path> folders = {root};
  for (const auto& entry : fs::directory_iterator(root)) {
    if (entry.is_directory() && !fs::exists(entry.path() / ".git")) folders.push_back(entry.path());
  }
  std::ranges::sort(folders);
  for (const fs::path& folder : folders) {
    for (const char* name :
         {"VERSION", "VERSION.txt", "version.txt", "setup.py", "__init__.py", "_version.py"}) {
      const fs::path file = folder / name;
      if (!fs::is_regular_file(file)) continue;
      const std::string version = version_in(file);
      if (auto found = stated(version, file.lexically_relative(root), false)) return found;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<SourceVersion> source_version(const model::Project& project) {
  const std::string& source = project.source;
  std::string named;
  if (source.starts_with("pypi:") && contains(source, "==")) {
    named = source.substr(source.find("==") + 2);
  } else if (source.ends_with(".tar.gz")) {
    named = fs::path(source).stem().stem();
    named.erase(0, named.rfind('-') + 1);
  }
  if (auto found = stated(named, source, source.starts_with("pypi:"))) return found;

  const fs::path folder = project.folder / source;
  if (!fs::is_directory(folder)) return std::nullopt;
  const auto found = from_metadata(folder);
  return found ? found : from_version_file(folder);
}

}  // namespace tebuild::source
