#include "tebuild/verify/tested_wheel.hpp"

#include <algorithm>

#include "tebuild/packaging/requirement.hpp"
#include "tebuild/wheel/layout.hpp"
#include "tebuild/wheel/metadata.hpp"
#include "tebuild/wheel/python.hpp"

namespace tebuild::verify {
namespace {

std::string why_unloadable(const wheel::Binary& binary, const std::string& python) {
  if (binary.format == "static-library") return "a static library";
  if (binary.format != "elf" || !binary.elf.is_host_code()) return "GPU code";
  if (binary.is_program()) return "a program";
  if (binary.elf.kind == binary::Elf::Kind::object) return "an object file";
  if (!binary.is_library()) return "not a library";
  if (wheel::installed_path(binary.path).starts_with(wheel::headers_folder))
    return "installed among the headers";
  const std::optional<wheel::ModuleName> module = wheel::parse_module_name(binary.path);
  const bool is_for_this_python =
      !module || module->abi == "abi3" || module->abi == "cp" + replace_all(python, ".", "");
  return is_for_this_python ? "" : "a module for another Python";
}

/// A library of operators is named like a module, and one with Python built in has other modules' functions.
bool is_importable(const wheel::Binary& binary) {
  const fs::path path = binary.path;
  std::string name = split(path.filename().string(), '.').front();
  if (name == "__init__") name = path.parent_path().filename().string();
  name = replace_all(name, "-", "_");
  return binary.path.ends_with(".so") && wheel::is_python_module(binary) &&
         (binary.defines("PyInit_" + name) || binary.defines("PyModExport_" + name));
}

bool has_start_up_code(const wheel::Archive& archive) {
  const auto is_path_file = [](const binary::ZipMember& member) {
    return member.name.ends_with(".pth") && wheel::installed_folder(member.name) == wheel::site_packages;
  };
  return archive.has(archive.info_path("entry_points.txt")) ||
         std::ranges::any_of(archive.zip().members(), is_path_file);
}

agent::LibraryToLoad library_to_load(const wheel::Binary& binary, const std::string& python) {
  const std::string installed =
      wheel::installed_path(binary.path, python).substr(wheel::environment_folder.size());
  agent::LibraryToLoad library{binary.path, installed, binary.elf.soname, binary.elf.needed};
  for (const binary::Import& import : binary.elf.symbols.imports) {
    if (import.is_required()) library.imports.emplace_back(import.name);
  }
  for (const binary::VersionNeed& need : binary.elf.versions) library.versions.push_back(need.version);
  library.is_importable = is_importable(binary);
  return library;
}

}  // namespace

TestedWheel describe_wheel(const fs::path& file, const model::Recipe& recipe, bool third_party) {
  const wheel::Metadata metadata = wheel::read_metadata(file);
  return {.file = file,
          .package = packaging::normalize_name(metadata.name, '-'),
          .version = metadata.version,
          .third_party = third_party,
          .requirements = metadata.requires_dist,
          .optional = recipe.test.optional,
          .waive = recipe.waive};
}

void list_binaries(TestedWheel& tested, const std::string& python) {
  const wheel::Archive archive(tested.file);
  tested.has_start_up_code = has_start_up_code(archive);
  const wheel::Scan scan = wheel::scan_wheel(archive, {.exports = true});
  for (const wheel::Binary& binary : scan.binaries) {
    const std::string unloadable = why_unloadable(binary, python);
    tested.binaries.push_back(
        {binary.path, unloadable, wheel::is_python_module(binary), wheel::needless_libpythons(binary, scan)});
    if (unloadable.empty()) tested.libraries.push_back(library_to_load(binary, python));
  }
}

}  // namespace tebuild::verify
