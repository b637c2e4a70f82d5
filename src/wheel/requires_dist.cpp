#include "tebuild/wheel/requires_dist.hpp"

#include <algorithm>

#include "tebuild/model/nightly.hpp"

namespace tebuild::wheel {
namespace {

/// An extra such as `all` often requires the project's other extras, as in `tiny[a]`.
std::string following_rename(std::string text, const Metadata& old, const std::string& name,
                             const std::string& version) {
  const std::optional<packaging::Requirement> parsed = parse_requires_dist(text);
  if (!parsed || parsed->name != packaging::normalize_name(old.name)) return text;
  const std::size_t end_of_name = std::min(text.find_first_of(" \t\r\n[(<>=!~;@"), text.size());
  for (const packaging::Specifier& bound : parsed->specifiers) {
    const bool is_exact = bound.op == "===" || (bound.op == "==" && contains(bound.version, "+"));
    if (is_exact && is_same_version(bound.version, old.version) && !is_same_version(version, old.version))
      text.replace(text.find(bound.version, text.find(bound.op)), bound.version.size(), version);
  }
  if (const auto now = packaging::parse_version(version)) text = with_dev_bounds(text, old.version, now->dev);
  return parsed->name == packaging::normalize_name(name) ? text : name + text.substr(end_of_name);
}

/// Installers ignore an extra that has no Provides-Extra.
void declare_extras(const std::string& requirement, Strings& declared) {
  const std::optional<packaging::Requirement> parsed = parse_requires_dist(requirement);
  for (const std::string& extra : parsed ? extras_in(parsed->marker) : Strings()) {
    const auto is_it = [&](const std::string& one) { return packaging::normalize_name(one) == extra; };
    if (std::ranges::none_of(declared, is_it)) declared.push_back(packaging::normalize_name(extra, '-'));
  }
}

}  // namespace

std::optional<packaging::Requirement> parse_requires_dist(const std::string& value) {
  return packaging::parse_requirement(replace_all(replace_all(value, "\r", ""), "\n", ""));
}

std::string with_dev_bounds(std::string text, const std::string& version, const std::string& number) {
  const std::optional<packaging::Requirement> parsed = parse_requires_dist(text);
  const std::optional<packaging::Version> old = packaging::parse_version(version);
  if (!parsed || !old) return text;
  std::size_t at = 0;
  for (const packaging::Specifier& bound : parsed->specifiers) {
    at = text.find(bound.version, text.find(bound.op, at));
    const std::optional<packaging::Version> named = packaging::parse_version(bound.version);
    const bool includes_it = bound.op.ends_with('=') && bound.op != "!=";
    if (at != std::string::npos && includes_it && named && named->without_local() == old->without_local())
      text.replace(at, bound.version.size(), model::with_dev_number(bound.version, number));
  }
  return text;
}

Strings extras_in(const packaging::Marker& marker) {
  Strings extras;
  if (marker.op == "==" && marker.mentions("extra"))
    extras.push_back(packaging::normalize_name((marker.left.is_variable ? marker.right : marker.left).text));
  std::erase(extras, "");
  for (const packaging::Marker& term : marker.terms)
    std::ranges::copy(extras_in(term), std::back_inserter(extras));
  return extras;
}

std::string with_requirements(const Metadata& metadata, Strings requirements, const std::string& name,
                              const std::string& version) {
  Strings extras = header_values(metadata.text, "Provides-Extra");
  for (std::string& requirement : requirements) {
    // A new one may well name the old distribution, as a core does that requires its metapackage.
    if (contains(metadata.requires_dist, requirement)) {
      requirement = following_rename(requirement, metadata, name, version);
    } else {
      declare_extras(requirement, extras);
    }
  }
  return with_header(with_header(metadata.text, "Requires-Dist", requirements), "Provides-Extra", extras);
}

}  // namespace tebuild::wheel
