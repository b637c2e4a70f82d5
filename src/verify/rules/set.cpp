#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <set>

#include "tebuild/verify/rules.hpp"

namespace tebuild::verify {
namespace {

/// Those of the wheel's requirements that limit the version of `other`.
std::vector<packaging::Requirement> demands_on(const Subject& wheel, const Subject& other) {
  std::vector<packaging::Requirement> demands;
  std::ranges::copy_if(wheel.requirements, std::back_inserter(demands),
                       [&](const packaging::Requirement& requirement) {
                         return requirement.name == other.distribution && !requirement.specifiers.empty();
                       });
  return demands;
}

/// Whether the wheel limits the version of `other` on any platform, its own or not.
bool states_version_of(const Subject& wheel, const Subject& other) {
  return std::ranges::any_of(wheel.metadata.requires_dist, [&](const std::string& line) {
    if (packaging::requirement_name(line) != other.distribution) return false;
    const std::optional<packaging::Requirement> requirement = packaging::parse_requirement(line);
    return requirement && !requirement->specifiers.empty();
  });
}

bool meets(const Subject& wheel, const packaging::Requirement& requirement) {
  const std::optional<packaging::Version> version = packaging::parse_version(wheel.metadata.version);
  return version && requirement.allows(*version);
}

std::string describe_unmet(const packaging::Requirement& demand, const Subject& other) {
  return fmt::format("it requires {}{}, and {} has version {}", other.metadata.name, specifiers_of(demand),
                     other.file_name, other.metadata.version);
}

bool is_pin(const packaging::Requirement& demand) {
  return demand.specifiers.size() == 1 && demand.specifiers[0].op == "==" &&
         !demand.specifiers[0].version.ends_with("*");
}

/// Several pins have markers that the wheel's name does not settle, so any one will do.
void check_pin(Subject& wheel, const Subject& other) {
  const std::vector<packaging::Requirement> demands = demands_on(wheel, other);
  if (demands.empty() || !is_pin(demands[0]) ||
      std::ranges::any_of(demands,
                          [&](const packaging::Requirement& demand) { return meets(other, demand); })) {
    return;
  }
  wheel.report.add("set-version", describe_unmet(demands[0], other),
                   "run `tebuild wheel` for both from the same source");
}

/// pip fetches another version of an external wheel. A project's own wheels are expected to fit each other.
void check_ranges(Subject& wheel, const Subject& other, const SubjectList& neighbours) {
  const bool is_external = wheel.is_external() || other.is_external();
  for (const packaging::Requirement& demand : demands_on(wheel, other)) {
    const auto is_met_by = [&](const Subject* one) {
      return one->distribution == demand.name && meets(*one, demand);
    };
    if (!demand.marker.empty() || (is_pin(demand) && !is_external) ||
        std::ranges::any_of(neighbours, is_met_by))
      continue;
    wheel.report.add(is_external ? Severity::warning : Severity::error, "unmet-requirement",
                     describe_unmet(demand, other), {}, {demand.name});
  }
}

bool is_core_of(const Linkage& linkage, const Subject& other) {
  return std::ranges::count(linkage.cores, &other) > 0;
}

void check_same_release(Subject& wheel, const Subject& other, const Subjects& set, const Linkage& linkage) {
  if (std::is_eq(packaging::compare_versions(packaging::public_version(wheel.metadata.version),
                                             packaging::public_version(other.metadata.version))) ||
      states_version_of(wheel, other) || states_version_of(other, wheel)) {
    return;
  }
  const bool is_core = is_core_of(linkage, other);
  if (!is_core && &other > &wheel) return;  // each pair once
  // A dependency whose version some wheel of the set states has a release of its own.
  const auto states_either = [&](const Subject& one) {
    return states_version_of(one, wheel) || states_version_of(one, other);
  };
  const bool is_sibling = share_a_name(wheel.distribution, other.distribution);
  if (!is_sibling && std::ranges::any_of(set, states_either)) return;
  const bool is_error = is_core || is_sibling;
  wheel.report.add(is_error ? Severity::error : Severity::warning, "set-version",
                   fmt::format("it has version {}, and {} has {}", wheel.metadata.version, other.file_name,
                               other.metadata.version),
                   "run `tebuild wheel` for the whole set, and remove older wheels from it",
                   {is_error ? "" : "unrelated", "", other.file_name});
}

/// Builds of one project for the CPU and for CUDA, or unrelated targets of a release file, share their paths.
bool are_alternatives(const Subject& one, const Subject& other) {
  if (one.mentions(other) || other.mentions(one)) return false;
  if (!one.expected.id.empty() && !other.expected.id.empty())
    return !contains(one.expected.needs, other.expected.id) &&
           !contains(other.expected.needs, one.expected.id);
  return !one.scan.binaries.empty() && !other.scan.binaries.empty() &&
         one.cuda_majors.empty() != other.cuda_majors.empty();
}

}  // namespace

void check_versions(Subject& wheel, const Subjects& set, const Linkage& linkage) {
  for (const Subject* other : linkage.neighbours) check_ranges(wheel, *other, linkage.neighbours);
  std::set<std::string> reported;
  for (const Subject& other : set) {
    if (&other == &wheel || wheel.is_external() || other.is_external()) continue;
    if (!reported.insert(other.distribution + "-" + other.metadata.version).second) continue;
    check_pin(wheel, other);
    check_same_release(wheel, other, set, linkage);
  }
}

void check_file_conflicts(Subject& wheel, const Linkage& linkage) {
  for (const Subject* other : linkage.neighbours) {
    if (other > &wheel || are_alternatives(wheel, *other)) continue;  // each pair once
    for (const auto& [path, hash] : wheel.files) {
      const auto theirs = other->files.find(path);
      if (theirs == other->files.end() || theirs->second == hash) continue;
      const std::string shown(without_prefix(path, {site_packages, environment_folder}));
      wheel.report.add(wheel.is_external() || other->is_external() ? Severity::warning : Severity::error,
                       "file-conflict",
                       fmt::format("{} is also in {}, with other bytes, so whichever is installed last wins",
                                   shown, other->file_name),
                       "leave it out of the `packages` or `package_data` of one of them",
                       {other->distribution, "", shown});
    }
  }
}

}  // namespace tebuild::verify
