#include "tebuild/publish/index/offers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/packaging/wheel_tags.hpp"

namespace tebuild::publish {
namespace {

/// Reads each file's name once, though a core is in many folders.
class WheelReader {
 public:
  OfferedWheel read(const IndexEntry& entry, const Choice* choice) {
    OfferedWheel offered{&entry, choice, packaging::parse_wheel_name(entry.file)};
    const packaging::WheelName& name = offered.name;
    const auto [known, is_new] = pythons_.try_emplace({name.python_tag, name.abi_tag, entry.requires_python});
    if (is_new) {
      known->second = packaging::pythons_for({.python_tag = name.python_tag, .abi_tag = name.abi_tag});
      std::erase_if(known->second,
                    [&](unsigned minor) { return !packaging::allows_python(entry.requires_python, minor); });
    }
    offered.pythons = known->second;
    if (!name.label.empty() && !entry.variant_file.empty())
      offered.properties = wheel::parse_variant_file(entry.variant_file, name.label);
    return offered;
  }

 private:
  std::map<Strings, std::vector<unsigned>> pythons_;
};

std::string pin_of(const IndexEntry& entry) {
  return entry.package + "==" + packaging::parse_wheel_name(entry.file).version;
}

void add_wheel(Offer& offer, OfferedWheel offered) {
  auto package = std::ranges::find(offer.packages, offered.entry->package, &OfferedPackage::name);
  if (package == offer.packages.end())
    package = offer.packages.insert(package, {offered.entry->package, offered.name.version});
  const auto is_same = [&](const OfferedWheel& other) { return other.entry == offered.entry; };
  if (package->version == offered.name.version && std::ranges::none_of(package->wheels, is_same))
    package->wheels.push_back(std::move(offered));
}

/// `by_pin` has the wheels by folder and pin. Those of other tools have no choice, and stand beside our own.
void add_needed(Offer& offer, const std::map<Strings, Entries>& by_pin, WheelReader& reader) {
  Strings pins;
  for (const OfferedPackage& package : offer.packages) pins.push_back(package.pin());
  const std::size_t asked_for = pins.size();
  for (const OfferedPackage& package : offer.packages) {
    for (const OfferedWheel& offered : package.wheels) {
      for (const std::string& pin : offered.choice->needs) {
        if (!contains(pins, pin)) pins.push_back(pin);
      }
    }
  }
  for (std::size_t i = 0; i < pins.size(); ++i) {
    const auto found = by_pin.find({offer.folder, pins[i]});
    if (found == by_pin.end() && i >= asked_for) offer.elsewhere.push_back(pins[i]);
    if (found == by_pin.end()) continue;
    for (const IndexEntry* entry : found->second) {
      if (i >= asked_for || entry->choices.empty()) add_wheel(offer, reader.read(*entry, nullptr));
    }
  }
}

/// The marker once `extra` has this value. It is empty if it then always holds, and nothing if it never does.
std::optional<packaging::Marker> for_extra(const packaging::Marker& marker, const std::string& extra) {
  if (!marker.mentions("extra")) return marker;
  if (const std::optional<bool> holds = marker.holds_in({{"extra", extra}}))
    return *holds ? std::optional(packaging::Marker()) : std::nullopt;
  packaging::Marker rest{marker.op};
  for (const packaging::Marker& term : marker.terms) {
    if (auto kept = for_extra(term, extra); kept && !kept->empty()) rest.terms.push_back(std::move(*kept));
  }
  return rest.terms.empty() ? std::nullopt : std::optional(rest);
}

/// The wheel's requirements with these extras, of which "" is the wheel itself.
std::vector<packaging::Requirement> required_by(const IndexEntry& entry,
                                                const std::set<std::string>& extras) {
  std::vector<packaging::Requirement> required;
  for (const std::string& line : entry.requirements) {
    std::optional<packaging::Requirement> requirement = packaging::parse_requirement(line);
    if (!requirement) continue;
    for (const std::string& extra : extras) {
      for (const std::string& spelling :
           std::set{extra, replace_all(extra, "_", "-"), replace_all(extra, "-", "_")}) {
        const std::optional<packaging::Marker> marker = for_extra(requirement->marker, spelling);
        if (marker) required.emplace_back(*requirement).marker = *marker;
      }
    }
  }
  return required;
}

/// The extras that the offer's wheels ask of each other, by package.
std::map<std::string, std::set<std::string>> extras_within(const Offer& offer) {
  std::map<std::string, std::set<std::string>> extras;
  for (const OfferedPackage& package : offer.packages) extras[packaging::normalize_name(package.name)] = {""};
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (const IndexEntry* entry : offer.entries()) {
      for (const auto& requirement :
           required_by(*entry, extras.at(packaging::normalize_name(entry->package)))) {
        if (!extras.contains(requirement.name)) continue;
        for (const std::string& extra : requirement.extras)
          has_grown = extras.at(requirement.name).insert(extra).second || has_grown;
      }
    }
  }
  return extras;
}

/// A marker that holds where an installer takes one of these wheels.
std::string marker_for(const std::vector<const OfferedWheel*>& wheels) {
  std::set<std::string> cases;
  for (const OfferedWheel* offered : wheels) {
    Strings terms;
    if (!offered->entry->arch.empty())
      terms.push_back(fmt::format("platform_machine == \"{}\"", offered->entry->arch));
    if (!offered->pythons.empty()) {
      terms.push_back(fmt::format("python_version {} \"3.{}\"",
                                  offered->pythons.size() == 1 ? "==" : ">=", offered->pythons.front()));
    }
    cases.insert(join(terms, " and "));
  }
  return join({cases.begin(), cases.end()}, " or ");
}

bool is_superseded(const Offer& offer, const Offer& later) {
  const auto wish = [](const Offer& one) {
    return std::tie(one.version, one.choice->framework, one.choice->framework_version, one.choice->cuda);
  };
  if (wish(offer) != wish(later)) return false;
  const Strings files = values_of(later.entries(), &IndexEntry::sha256);
  return std::ranges::all_of(offer.entries(),
                             [&](const IndexEntry* entry) { return contains(files, entry->sha256); });
}

}  // namespace

bool OfferedPackage::is_asked_for() const { return wheels.front().choice != nullptr; }

bool OfferedPackage::has_variants() const {
  return std::ranges::any_of(wheels, [](const OfferedWheel& offered) { return !offered.name.label.empty(); });
}

Entries Offer::entries() const {
  Entries all;
  for (const OfferedPackage& package : packages) {
    for (const OfferedWheel& offered : package.wheels) all.push_back(offered.entry);
  }
  return all;
}

bool Offer::has_variants() const { return std::ranges::any_of(packages, &OfferedPackage::has_variants); }

Offers offers_of(const Catalog& catalog) {
  Offers offers;
  WheelReader reader;
  std::map<std::string, std::size_t> positions;
  std::map<Strings, Entries> by_pin;
  std::map<std::string, std::set<std::string>> builds;  // by pin
  for (const IndexEntry& entry : catalog) {
    const std::string pin = pin_of(entry);
    by_pin[{entry.folder, pin}].push_back(&entry);
    builds[pin].insert(entry.sha256 + entry.url);
    for (const Choice& choice : entry.choices) {
      OfferedWheel offered = reader.read(entry, &choice);
      // Some hosts read a plus in an address as a blank.
      const std::string path = fmt::format("{}/{}{}", entry.folder,
                                           replace_all(replace_all(offered.name.version, "+", "-"), "!", "_"),
                                           choice.name == entry.folder ? "" : "-" + choice.name);
      const auto [position, is_new] = positions.emplace(path, offers.size());
      if (is_new) offers.push_back({entry.folder, path, entry.version, &choice});
      Offer& offer = offers[position->second];
      if (offer.choice->index.empty() && !choice.index.empty()) offer.choice = &choice;
      add_wheel(offer, std::move(offered));
    }
  }
  for (Offer& offer : offers) {
    add_needed(offer, by_pin, reader);
    for (OfferedPackage& package : offer.packages)
      package.has_namesakes = package.has_variants() || builds[package.pin()].size() > package.wheels.size();
  }
  return offers;
}

Offers current_offers(const Catalog& catalog) {
  const Offers all = offers_of(catalog);
  Offers offers;
  for (auto offer = all.begin(); offer != all.end(); ++offer) {
    if (std::none_of(offer + 1, all.end(), [&](const Offer& later) { return is_superseded(*offer, later); }))
      offers.push_back(*offer);
  }
  std::ranges::stable_sort(offers, [](const Offer& left, const Offer& right) {
    if (const auto order = packaging::compare_versions(left.version, right.version); std::is_neq(order))
      return std::is_gt(order);
    const Choice &one = *left.choice, &other = *right.choice;
    // torch comes before jax, and both before the images.
    if (one.framework != other.framework) return one.framework > other.framework;
    if (one.framework_version != other.framework_version)
      return std::is_gt(packaging::compare_versions(one.framework_version, other.framework_version));
    if (one.cuda.empty() != other.cuda.empty()) return one.cuda.empty();
    return packaging::numbers_less(other.cuda, one.cuda);
  });
  return offers;
}

Strings requirements_of(const Offer& offer) {
  const auto extras = extras_within(offer);
  Strings lines = offer.elsewhere;
  for (const OfferedPackage& package : offer.packages) {
    std::map<std::string, std::vector<const OfferedWheel*>> wheels_by_line;
    std::size_t plain = 0;
    for (const OfferedWheel& offered : package.wheels) {
      const bool is_for_linux =
          offered.name.platform_tag == "any" || contains(offered.name.platform_tag, "linux");
      if (!offered.name.label.empty() || !is_for_linux) continue;
      ++plain;
      // An earlier catalog lacks the requirements of a linked asset, so pip reads those of the installed
      // wheel.
      std::set<std::string> own;
      if (!offered.entry->is_described) own.insert(package.pin());
      for (const auto& requirement :
           required_by(*offered.entry, extras.at(packaging::normalize_name(package.name)))) {
        if (!extras.contains(requirement.name)) own.insert(to_string(requirement));
      }
      for (const std::string& line : own) wheels_by_line[line].push_back(&offered);
    }
    for (const auto& [text, wheels] : wheels_by_line) {
      std::string line = text;
      if (auto requirement = packaging::parse_requirement(text); requirement && wheels.size() < plain) {
        const packaging::Marker where =
            packaging::parse_marker(marker_for(wheels)).value_or(packaging::Marker());
        packaging::Marker& marker = requirement->marker;
        if (!where.empty())
          marker = marker.empty() ? where : packaging::Marker{.op = "and", .terms = {marker, where}};
        line = to_string(*requirement);
      }
      if (!contains(lines, line)) lines.push_back(line);
    }
  }
  return lines;
}

}  // namespace tebuild::publish
