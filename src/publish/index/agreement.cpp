#include "tebuild/publish/index/agreement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "tebuild/packaging/wheel_name.hpp"
#include "tebuild/publish/findings.hpp"
#include "tebuild/wheel/variant.hpp"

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
  // A core is in many folders, and is named for the first.
  std::set<std::string> seen;
  std::erase_if(findings, [&](const Diagnostic& one) { return !seen.insert(one.message).second; });
  return findings;
}

}  // namespace tebuild::publish
