#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>

#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/verify/rules.hpp"
#include "tebuild/wheel/framework_abi.hpp"
#include "tebuild/wheel/libraries.hpp"
#include "tebuild/wheel/needs.hpp"

namespace tebuild::verify {
namespace {

/// The minor versions, such as "2.11", of which it allows some release. It is enough to try those at and
/// around its bounds.
std::set<std::string> allowed_series(const packaging::Requirement& requirement,
                                     const std::string& built_with) {
  std::vector<packaging::Version> candidates;
  Strings bounds = {"0.0", "999.0", built_with};
  for (const packaging::Specifier& specifier : requirement.specifiers) {
    bounds.push_back(specifier.version);
    if (const auto bound = packaging::parse_version(specifier.version)) candidates.push_back(*bound);
  }
  for (const std::string& bound : bounds) {
    const Strings numbers = split(packaging::minor_version(bound), '.');
    if (numbers.empty() || numbers.back().size() > 3) continue;
    const int minor = numbers.size() > 1 ? std::stoi(numbers[1]) : 0;
    for (int near = std::max(minor - 1, 0); near <= minor + 1; ++near) {
      for (const int patch : {0, 1, 99})
        candidates.push_back({.release = fmt::format("{}.{}.{}", numbers[0], near, patch)});
    }
  }
  std::set<std::string> series;
  for (const packaging::Version& candidate : candidates) {
    if (requirement.allows(candidate)) series.insert(packaging::minor_version(candidate.release + ".0"));
  }
  return series;
}

/// All that it requires of the framework. Nothing if it requires none, or if that depends on the platform.
std::optional<packaging::Requirement> requirement_on(const std::string& framework, const Subject& wheel) {
  std::optional<packaging::Requirement> all;
  for (const packaging::Requirement& requirement : wheel.requirements) {
    if (requirement.name != framework || is_optional(requirement)) continue;
    if (!requirement.marker.empty() || !requirement.url.empty()) return std::nullopt;
    if (!all) all = packaging::Requirement{framework};
    std::ranges::copy(requirement.specifiers, std::back_inserter(all->specifiers));
  }
  return all;
}

/// The framework's minor version, by the wheel's target or else by its name. A framework that is given with
/// the wheel counts too, as the two are meant to be installed together.
std::string series_built_with(const std::string& framework, const Subject& wheel, const Linkage& linkage) {
  if (!wheel.expected.framework_version.empty())
    return packaging::minor_version(wheel.expected.framework_version);
  if (std::string named = framework_series_in(wheel.name, framework); !named.empty()) return named;
  std::set<std::string> given;
  for (const Subject* other : linkage.neighbours) {
    if (other->distribution == framework) given.insert(packaging::minor_version(other->metadata.version));
  }
  return given.size() == 1 ? *given.begin() : "";
}

/// The versions of the framework that the paths of its importers name, by the path without its digits.
std::map<std::string, std::set<std::string>> builds_among(const std::vector<UndefinedSymbol>& imports) {
  std::map<std::string, std::set<std::string>> builds;
  for (const UndefinedSymbol& import : imports) {
    std::string pattern = import.binary->path;
    std::erase_if(pattern, [](char c) { return c >= '0' && c <= '9'; });
    builds[pattern].insert(framework_version_in(import.binary->path, framework_exporting(import.name)->name));
  }
  return builds;
}

}  // namespace

void check_framework_version(Subject& wheel, const Linkage& linkage) {
  const std::vector<UndefinedSymbol> imports = undefined_symbols(
      wheel.scan, [](std::string_view symbol) { return framework_exporting(symbol) != nullptr; });
  if (imports.empty() || wheel.is_external()) return;
  const std::string& framework = framework_exporting(imports[0].name)->name;
  const std::optional<packaging::Requirement> required = requirement_on(framework, wheel);
  if (!required) return;
  // A wheel with one build of each binary for each version chooses among them when it is imported.
  if (std::ranges::all_of(builds_among(imports), [](const auto& builds) { return builds.second.size() > 1; }))
    return;
  const std::string built_with = series_built_with(framework, wheel, linkage);
  const std::set<std::string> allowed = allowed_series(*required, built_with);
  const bool is_excluded = !built_with.empty() && !allowed.contains(built_with);
  if (!is_excluded && (allowed.size() <= 1 || wheel.expected.has_image)) return;
  wheel.report.add(
      is_excluded ? Severity::error : Severity::warning, "framework-version",
      fmt::format("{} uses the C++ interface of {}{}, which changes with each minor version, and the wheel "
                  "requires {}, which {}",
                  imports[0].binary->path, framework, built_with.empty() ? "" : " " + built_with,
                  framework + specifiers_of(*required), is_excluded ? "excludes that one" : "allows others"),
      fmt::format("require {}=={}.* in `requires`, or set `pin_torch: true`", framework,
                  built_with.empty() ? "X.Y" : built_with),
      {.path = imports[0].binary->path});
}

}  // namespace tebuild::verify
