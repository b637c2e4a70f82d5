#include "tebuild/repair/row.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "tebuild/model/templates.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/packaging/requirement.hpp"
#include "tebuild/wheel/framework_abi.hpp"
#include "tebuild/wheel/needs.hpp"
#include "tebuild/wheel/requires_dist.hpp"

namespace tebuild::repair {
namespace {

using packaging::requirement_name;

/// "" if `pins` has none for it.
std::string pinned_version(const Strings& pins, const std::string& package) {
  for (const std::string& pin : pins) {
    if (requirement_name(pin) == packaging::normalize_name(package)) return pin.substr(pin.rfind('=') + 1);
  }
  return "";
}

std::string framework_package(const Row& row) {
  return requirement_name(row.target.framework().packages.front());
}

/// The marker without what it says for these extras. Nothing if it then never holds.
std::optional<packaging::Marker> without_extras(packaging::Marker marker, const Strings& extras) {
  if (marker.terms.empty()) {
    const Strings named = wheel::extras_in(marker);
    return !named.empty() && contains(extras, named.front()) ? std::nullopt : std::optional(marker);
  }
  for (const packaging::Marker& term : std::exchange(marker.terms, {})) {
    if (const auto rest = without_extras(term, extras)) {
      marker.terms.push_back(*rest);
    } else if (marker.op == "and") {
      return std::nullopt;
    }
  }
  if (marker.terms.empty()) return std::nullopt;
  return marker.terms.size() == 1 ? marker.terms.front() : marker;
}

/// What is left of `old` beside a replacement that is for these extras, or for none. "" if nothing is.
std::string unreplaced_part(const std::string& old, const Strings& extras) {
  const std::optional<packaging::Requirement> parsed = wheel::parse_requires_dist(old);
  const bool is_optional = parsed && parsed->marker.mentions("extra");
  if (!is_optional || extras.empty()) return is_optional || !extras.empty() ? old : "";
  const std::optional<packaging::Marker> rest = without_extras(parsed->marker, extras);
  if (!rest) return "";
  if (to_string(*rest) == to_string(parsed->marker)) return old;
  const std::size_t after_url = parsed->url.empty() ? 0 : old.find(parsed->url) + parsed->url.size();
  return old.substr(0, old.find(';', after_url)) + "; " + to_string(*rest);
}

void remove_replaced(Strings& requirements, const std::string& replacement) {
  const std::optional<packaging::Requirement> parsed = packaging::parse_requirement(replacement);
  const Strings extras = parsed ? wheel::extras_in(parsed->marker) : Strings();
  for (std::string& old : requirements) {
    if (requirement_name(old) == requirement_name(replacement)) old = unreplaced_part(old, extras);
  }
  std::erase(requirements, "");
}

/// Gives a package other bounds. The extras that the project asks of it stay, as in torch[opt-einsum].
void put_requirement(Strings& requirements, const std::string& package, const std::string& bounds) {
  std::set<std::string> extras;
  for (const std::string& text : requirements) {
    const std::optional<packaging::Requirement> old = wheel::parse_requires_dist(text);
    if (!old || old->name != packaging::normalize_name(package) || old->marker.mentions("extra")) continue;
    for (const std::string& extra : old->extras) extras.insert(packaging::normalize_name(extra, '-'));
  }
  remove_replaced(requirements, package);
  const std::string asked = extras.empty() ? "" : "[" + join({extras.begin(), extras.end()}, ",") + "]";
  requirements.push_back(package + asked + bounds);
}

bool has_bounds_for(const Strings& requirements, const std::string& package) {
  return std::ranges::any_of(requirements, [&](const std::string& text) {
    const std::optional<packaging::Requirement> own = packaging::parse_requirement(text);
    return own && own->name == packaging::normalize_name(package) && own->marker.empty() &&
           !own->specifiers.empty();
  });
}

bool has_chosen_version(const Row& row, const wheel::CudaLibrary& library) {
  return std::ranges::any_of(
      model::expand_known(row.target.recipe->cuda_components, row.names), [&](const std::string& entry) {
        return requirement_name(entry) == library.name && entry.find_first_of("=<>") != std::string::npos;
      });
}

/// The oldest version to accept, or "". A row with a framework was built against the framework's own
/// version, and a core against its oldest framework's. Any other got the newest, which is often newer than
/// any framework allows.
std::string lowest_version(const Row& row, const wheel::CudaLibrary& library, const std::string& soname) {
  const std::string& package = library.packages.at(row.cuda_major());
  for (const Strings* pins : {&row.framework_pins, &row.fitted_pins}) {
    if (const std::string own = pinned_version(*pins, package); !own.empty())
      return packaging::minor_version(own);
  }
  const std::string built_with = pinned_version(row.cuda_pins, package);
  if (!built_with.empty() && has_chosen_version(row, library)) return packaging::minor_version(built_with);
  if (library.version_like == "cuda") return packaging::minor_version(row.cuda);
  const std::size_t number = soname.find(".so.");
  if (library.version_like == "soname" && number != std::string::npos)
    return packaging::major_version(soname.substr(number + 4));
  return packaging::major_version(built_with);
}

void require_nvidia_packages(const Row& row, const wheel::Scan& scan, Strings& requirements) {
  for (const std::string& soname : wheel::needed_libraries(scan)) {
    const wheel::CudaLibrary* library = wheel::cuda_library_named(soname);
    if (library == nullptr || !library->packages.contains(row.cuda_major())) continue;
    const std::string& package = library->packages.at(row.cuda_major());
    if (has_bounds_for(requirements, package)) continue;
    const std::string lowest = lowest_version(row, *library, soname);
    const std::string major = packaging::major_version(lowest);
    const bool has_bounds = !major.empty() && major.size() < 9;
    put_requirement(requirements, package,
                    has_bounds ? fmt::format(">={},<{}", lowest, std::stoi(major) + 1) : "");
  }
}

/// The project may need more of its framework than its binaries show.
std::string raised_to_own_bound(std::string lowest, const std::string& package, const Strings& own) {
  for (const std::string& text : own) {
    const std::optional<packaging::Requirement> required = packaging::parse_requirement(text);
    if (!required || required->name != package || !required->marker.empty()) continue;
    for (const packaging::Specifier& bound : required->specifiers) {
      if (bound.op == ">=" && std::is_gt(packaging::compare_versions(bound.version, lowest)))
        lowest = bound.version;
    }
  }
  return lowest;
}

std::string framework_bounds(const Row& row, const Strings& own, const wheel::Scan& scan) {
  const std::string version = packaging::public_version(row.framework_version);
  const std::optional<packaging::Version> parsed = packaging::parse_version(version);
  const bool is_prerelease = parsed && parsed->is_prerelease();
  const bool is_shared = row.target.shares_framework();
  // The ABI of a pre-release changes from day to day.
  if (is_prerelease && !is_shared) return "==" + version;
  const wheel::FrameworkAbi abi = wheel::framework_abi(scan, row.framework_libraries());
  const bool is_stable = abi.is_stable() && std::ranges::none_of(scan.binaries, &wheel::Binary::unreadable);
  const std::string series = packaging::minor_version(version);
  // `verify` refuses a shared wheel that is bound to one version.
  if (!is_stable && !is_shared) return fmt::format("=={}.*", series);
  std::string lowest = is_prerelease ? version : series;
  if (is_stable && !abi.unlisted && packaging::numbers_less(abi.lowest, series)) lowest = abi.lowest;
  return ">=" + raised_to_own_bound(lowest, framework_package(row), own);
}

}  // namespace

Strings repaired_requirements(const Row& row, Strings own, const wheel::Scan& scan) {
  const model::Shipping& shipping = row.shipping();
  if (shipping.takes_cuda_from_pip()) require_nvidia_packages(row, scan, own);
  if (shipping.pin_framework && !row.framework_version.empty())
    put_requirement(own, framework_package(row), framework_bounds(row, own, scan));
  // Several of the file's may be for one package, each with its own marker.
  const Strings added = model::expand_all(shipping.requirements, row.names);
  for (const std::string& requirement : added) remove_replaced(own, requirement);
  own.insert(own.end(), added.begin(), added.end());
  return own;
}

std::optional<std::string> contradiction(const Row& row, const std::string& requirement) {
  const std::optional<packaging::Requirement> wanted = packaging::parse_requirement(requirement);
  if (!wanted || !wanted->marker.empty() || row.framework_version.empty()) return std::nullopt;
  const std::string framework = fmt::format("{} {}", row.target.framework().name, row.framework_version);
  if (wanted->name == framework_package(row)) {
    const std::optional<packaging::Version> version = packaging::parse_version(row.framework_version);
    if (!version || wanted->allows(*version)) return std::nullopt;
    // A row does not say its local version, which only the index knows.
    if (version->local.empty() && contains(requirement, "+")) return std::nullopt;
    return fmt::format("\"{}\" excludes the row's {}", requirement, framework);
  }
  const bool is_nvidias = wanted->name.starts_with("nvidia_") || wanted->name == "cuda_toolkit";
  const std::string pinned = is_nvidias ? pinned_version(row.framework_pins, wanted->name) : "";
  const std::optional<packaging::Version> version = packaging::parse_version(pinned);
  if (!version || wanted->allows(*version)) return std::nullopt;
  return fmt::format("\"{}\" excludes version {}, which the row's {} requires", requirement, pinned,
                     framework);
}

}  // namespace tebuild::repair
