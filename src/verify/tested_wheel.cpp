#include "tebuild/verify/tested_wheel.hpp"

#include <algorithm>
#include <set>

#include "tebuild/packaging/requirement.hpp"
#include "tebuild/wheel/metadata.hpp"
#include "tebuild/wheel/scan.hpp"

namespace tebuild::verify {
namespace {

std::string why_unloadable(const wheel::Binary& binary, const std::string& python) {
  using Kind = binary::Elf::Kind;
  if (binary.format == "static-library") return "a static library";
  if (binary.format != "elf" || !binary.elf.is_host_code()) return "GPU code";
  if (binary.elf.kind == Kind::program) return "a program";
  if (binary.elf.kind == Kind::object) return "an object file";
  if (binary.elf.kind != Kind::library) return "not a library";
  const std::string name = wheel::base_name(binary.path);
  const bool for_other_python =
      contains(name, ".cpython-") && !contains(name, ".cpython-" + replace_all(python, ".", "") + "-");
  return for_other_python ? "a module for another Python" : "";
}

agent::LibraryToLoad library_to_load(const wheel::Binary& binary) {
  agent::LibraryToLoad library{.path = binary.path, .soname = binary.elf.soname, .needed = binary.elf.needed};
  for (const binary::Import& import : binary.elf.symbols.imports) {
    if (import.is_required()) library.imports.emplace_back(import.name);
  }
  for (const binary::VersionNeed& need : binary.elf.versions) library.versions.push_back(need.version);
  return library;
}

}  // namespace

TestedWheel describe_wheel(const std::filesystem::path& file, const model::Recipe& recipe, bool third_party) {
  const wheel::Metadata metadata = wheel::read_metadata(file);
  return {.file = file,
          .package = packaging::normalize_name(metadata.name, '-'),
          .version = metadata.version,
          .third_party = third_party,
          .requirements = metadata.requires_dist,
          .optional = recipe.test.optional,
          .waive = recipe.waive};
}

void list_binaries(std::vector<TestedWheel>& wheels, const std::string& python) {
  std::vector<wheel::Scan> scans;
  std::set<std::string_view> imported;
  for (const TestedWheel& wheel : wheels) {
    scans.push_back(wheel::scan_wheel(wheel::Archive(wheel.file), {.exports = true}));
    for (const wheel::Binary& binary : scans.back().binaries) {
      for (const binary::Import& import : binary.elf.symbols.imports) imported.insert(import.name);
    }
  }
  for (std::size_t i = 0; i < wheels.size(); ++i) {
    for (const wheel::Binary& binary : scans[i].binaries) {
      const std::string unloadable = why_unloadable(binary, python);
      wheels[i].binaries.push_back({binary.path, unloadable, !binary.export_like("PyInit_").empty()});
      if (!unloadable.empty()) continue;
      agent::LibraryToLoad& library = wheels[i].libraries.emplace_back(library_to_load(binary));
      for (const binary::Export& symbol : binary.elf.symbols.exports) {
        if (imported.contains(symbol.name)) library.provides.emplace_back(symbol.name);
      }
    }
  }
}

}  // namespace tebuild::verify
