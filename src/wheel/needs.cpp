#include "tebuild/wheel/needs.hpp"

#include <algorithm>

#include "tebuild/wheel/libraries.hpp"

namespace tebuild::wheel {
namespace {

Strings levels_from(const std::string& floor, const std::string& arch) {
  Strings levels = packaging::manylinux_levels(arch);
  if (floor.empty()) return levels;
  const std::string lowest = parse_manylinux(floor);
  std::erase_if(levels,
                [&](const std::string& level) { return packaging::compare_levels(level, lowest) <= 0; });
  levels.insert(levels.begin(), lowest);
  return levels;
}

}  // namespace

std::set<std::string> needed_libraries(const Scan& scan) {
  const std::set<std::string> bundled = scan.libraries();
  std::set<std::string> needed;
  for (const Binary& one : scan.binaries) {
    for (const std::string& library : one.elf.needed) {
      if (!bundled.contains(base_name(library))) needed.insert(library);
    }
  }
  return needed;
}

std::vector<UndefinedSymbol> undefined_symbols(const Scan& scan, bool (*is_wanted)(std::string_view)) {
  std::vector<UndefinedSymbol> symbols;
  for (const Binary& one : scan.binaries) {
    for (const binary::Import& import : one.elf.symbols.imports) {
      if (!import.is_required() || (is_wanted != nullptr && !is_wanted(import.name))) continue;
      const binary::VersionNeed* need = one.version_of(import);
      const auto defines_it = [&](const Binary& other) {
        return other.defines(import.name, need != nullptr ? std::string_view(need->version) : "");
      };
      if (std::ranges::none_of(scan.binaries, defines_it)) symbols.push_back({&one, import.name, need});
    }
  }
  return symbols;
}

bool has_ceiling(const binary::VersionNeed& need, const std::set<std::string>& bundled) {
  return is_listed("versioned_families", packaging::SymbolVersion(need.version).family) &&
         is_system_library(need.library) && !bundled.contains(need.library);
}

std::vector<ForbiddenSymbol> forbidden_symbols(const Scan& scan) {
  const std::set<std::string> bundled = scan.libraries();
  std::vector<ForbiddenSymbol> symbols;
  for (const Binary& one : scan.binaries) {
    for (const std::string& library : one.elf.needed) {
      if (bundled.contains(library) || !is_system_library(library)) continue;
      for (const binary::Import& import : one.elf.symbols.imports) {
        const binary::VersionNeed* need = one.version_of(import);
        if (!import.is_required() || (need != nullptr && need->library != library)) continue;
        if (std::string level = first_level_with(library, import.name); !level.empty())
          symbols.push_back({&one, import.name, library, std::move(level)});
      }
    }
  }
  return symbols;
}

std::string oldest_manylinux(const Scan& scan, const std::string& arch, const std::string& floor) {
  const std::set<std::string> bundled = scan.libraries();
  std::set<std::string> versions;
  for (const Binary& one : scan.binaries) {
    for (const binary::VersionNeed& need : one.elf.versions) {
      if (has_ceiling(need, bundled)) versions.insert(need.version);
    }
  }
  std::set<std::string> libraries = needed_libraries(scan);
  std::erase_if(libraries, [](const std::string& name) { return !is_system_library(name); });
  const std::vector<ForbiddenSymbol> symbols = forbidden_symbols(scan);
  for (const std::string& level : levels_from(floor, arch)) {
    const packaging::Ceiling ceiling(level, arch);
    const auto is_allowed = [&](const std::string& version) {
      return ceiling.judge(version) == packaging::Ceiling::Verdict::allowed;
    };
    const auto is_there = [&](const std::string& library) { return is_system_library(library, level); };
    const auto comes_later = [&](const ForbiddenSymbol& symbol) {
      return symbol.allowed_from != "never" && packaging::compare_levels(level, symbol.allowed_from) < 0;
    };
    if (std::ranges::all_of(versions, is_allowed) && std::ranges::all_of(libraries, is_there) &&
        std::ranges::none_of(symbols, comes_later)) {
      return level;
    }
  }
  return "";
}

}  // namespace tebuild::wheel
