#include "tebuild/verify/tested_wheel.hpp"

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

agent::LibraryToLoad library_to_load(const wheel::Binary& binary, const std::string& python) {
  const std::string installed =
      wheel::installed_path(binary.path, python).substr(wheel::environment_folder.size());
  agent::LibraryToLoad library{binary.path, installed, binary.elf.soname, binary.elf.needed};
  for (const binary::Import& import : binary.elf.symbols.imports) {
    if (import.is_required()) library.imports.emplace_back(import.name);
  }
  for (const binary::VersionNeed& need : binary.elf.versions) library.versions.push_back(need.version);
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
  const wheel::Scan scan = wheel::scan_wheel(wheel::Archive(tested.file), {.exports = true});
  for (const wheel::Binary& binary : scan.binaries) {
    const std::string unloadable = why_unloadable(binary, python);
    tested.binaries.push_back(
        {binary.path, unloadable, wheel::is_python_module(binary), wheel::needless_libpythons(binary, scan)});
    if (unloadable.empty()) tested.libraries.push_back(library_to_load(binary, python));
  }
}

}  // namespace tebuild::verify
