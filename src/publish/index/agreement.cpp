#include "tebuild/publish/index/agreement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "tebuild/base/log.hpp"
#include "tebuild/packaging/manylinux.hpp"
#include "tebuild/publish/findings.hpp"
#include "tebuild/publish/index/offers.hpp"

namespace tebuild::publish {
namespace {

Strings required_only_by(const IndexEntry& one, const IndexEntry& other) {
  const auto spelt = [](const std::string& line) {
    const auto requirement = packaging::parse_requirement(line);
    return requirement ? to_string(*requirement) : line;
  };
  std::set<std::string> theirs;
  for (const std::string& line : other.requirements) theirs.insert(spelt(line));
  Strings own = one.requirements;
  std::erase_if(own, [&](const std::string& line) { return theirs.contains(spelt(line)); });
  return own;
}

/// Returns "" if their requirements are the same.
std::string requirements_apart(const IndexEntry& one, const IndexEntry& other) {
  Strings clauses;
  for (const auto& [wheel, against] : {std::pair(&one, &other), std::pair(&other, &one)}) {
    if (const Strings own = required_only_by(*wheel, *against); !own.empty())
      clauses.push_back(fmt::format("only {} requires {}", wheel->file, printable(first_few(own))));
  }
  if (clauses.size() == 1)
    clauses[0] += ", which " + (clauses[0].starts_with("only " + one.file) ? other : one).file + " does not";
  return join(clauses, ", and ");
}

void compare_requirements(const Entries& version, Diagnostics& findings) {
  for (const IndexEntry* entry : version) {
    const std::string apart = requirements_apart(*version.front(), *entry);
    if (apart.empty()) continue;
    findings.push_back(
        finding(Severity::warning, entry->folder + "/", "mixed-requirements",
                apart + "; uv and poetry read one wheel of a version, and assume the rest",
                "give every row the same `requires`, with markers such as platform_machine; or "
                "tell the wheels apart in `local_version`"));
    return;
  }
}

void compare_labels(const Entries& version, Diagnostics& findings) {
  std::map<std::string, std::pair<const IndexEntry*, wheel::Properties>> first_with;
  for (const IndexEntry* entry : version) {
    if (entry->variant_file.empty()) continue;
    const std::string label = packaging::parse_wheel_name(entry->file).label;
    const wheel::Properties own = wheel::parse_variant_file(entry->variant_file, label);
    const auto& [first, theirs] = first_with.try_emplace(label, entry, own).first->second;
    if (theirs == own) continue;
    findings.push_back(
        finding(Severity::error, entry->folder + "/", "variant-label",
                fmt::format("the label {} means \"{}\" in {}, and \"{}\" in {}", label,
                            wheel::describe(theirs), first->file, wheel::describe(own), entry->file),
                "give the new wheel another label, or release it as a new version"));
  }
}

/// Whether one machine could be given either, and they differ in where they run.
bool are_rivals(const OfferedWheel& one, const OfferedWheel& other) {
  const auto place = [](const OfferedWheel& offered) {
    return std::tuple(offered.name.label, packaging::platforms_of(offered.name.platform_tag).front().arch,
                      contains(offered.name.platform_tag, "musl"), offered.name.abi_tag.ends_with('t'));
  };
  const auto is_same_support = [](const model::GpuSupport& left, const model::GpuSupport& right) {
    return left.sm == right.sm && left.driver == right.driver;
  };
  return place(one) == place(other) && one.entry->is_described && other.entry->is_described &&
         std::ranges::find_first_of(one.pythons, other.pythons) != one.pythons.end() &&
         !std::ranges::equal(one.entry->gpus, other.entry->gpus, is_same_support);
}

void compare_gpus(const OfferedPackage& package, const std::map<std::string, IndexEntry>& additions,
                  Diagnostics& findings) {
  for (auto one = package.wheels.begin(); one != package.wheels.end(); ++one) {
    if (!additions.contains(one->entry->key())) continue;
    const auto rival =
        std::find_if(package.wheels.begin(), one, [&](const auto& other) { return are_rivals(*one, other); });
    if (rival == one) continue;
    findings.push_back(finding(
        Severity::error, one->entry->folder + "/", "rival-wheels",
        fmt::format("{} and {} run on different GPUs or drivers, and one command would install either",
                    rival->entry->file, one->entry->file),
        "tell them apart in `local_version` or `variant`, or release a new version"));
  }
}

}  // namespace

Diagnostics check_agreement(const Catalog& catalog, const std::map<std::string, IndexEntry>& additions) {
  std::map<Strings, Entries> versions;
  for (const IndexEntry& entry : catalog) {
    if (entry.is_described)
      versions[{entry.folder, entry.package, packaging::parse_wheel_name(entry.file).version}].push_back(
          &entry);
  }
  Diagnostics findings;
  for (const auto& [name, version] : versions) {
    if (std::ranges::none_of(version,
                             [&](const IndexEntry* entry) { return additions.contains(entry->key()); }))
      continue;
    compare_requirements(version, findings);
    compare_labels(version, findings);
  }
  for (const Offer& offer : offers_of(catalog)) {
    for (const OfferedPackage& package : offer.packages) compare_gpus(package, additions, findings);
  }
  // A core is in many folders, and is named for the first.
  std::set<std::string> seen;
  std::erase_if(findings, [&](const Diagnostic& one) { return !seen.insert(one.message).second; });
  return findings;
}

void withdraw_incomplete_offers(Catalog& catalog, const std::set<std::string>& own_packages) {
  std::set<std::pair<std::string, std::string>> withdrawn;  // the key of an entry, and the name of a choice
  for (const Offer& offer : offers_of(catalog)) {
    Strings absent = requirements_of(offer);
    std::erase_if(absent, [&](const std::string& line) {
      const std::string name = packaging::requirement_name(line);
      // An offer leaves a package to PyPI only if it was sent there. An undescribed wheel requires itself.
      const auto is_named = [&](const OfferedPackage& one) {
        return packaging::normalize_name(one.name) == name;
      };
      return !own_packages.contains(name) || contains(offer.elsewhere, line) ||
             std::ranges::any_of(offer.packages, is_named);
    });
    if (absent.empty()) continue;
    log::warning(
        "{}/ gets no install command for {}: it lacks {}, which an installer would take from PyPI. "
        "Select that wheel too, or name it under `needs`",
        offer.folder, offer.packages[0].pin(), printable(listed(absent)));
    for (const OfferedPackage& package : offer.packages) {
      for (const OfferedWheel& offered : package.wheels) {
        if (offered.choice != nullptr) withdrawn.emplace(offered.entry->key(), offered.choice->name);
      }
    }
  }
  for (IndexEntry& entry : catalog)
    std::erase_if(entry.choices, [&](const Choice& one) {
      return withdrawn.contains({entry.key(), one.name});
    });
}

}  // namespace tebuild::publish
