#include "tebuild/packaging/wheel_tags.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/packaging/manylinux.hpp"

namespace tebuild::packaging {
namespace {

constexpr unsigned newest_minor = 49, newest_patch = 99;
constexpr unsigned first_abi3 = 2, last_pymalloc = 7, first_free_threaded = 13, first_abi3t = 15;

bool is_listed_tag(const char* list, const std::string& text) {
  return matches_any(manylinux_data().at(list).get<Strings>(), text);
}

/// Whether CPython 3.`minor`, in any of its builds, has this pair of tags.
bool python_takes(unsigned minor, const std::string& python, const std::string& abi) {
  if (python == "py3") return abi == "none";
  const std::string digits(without_prefix(python, {"py3", "cp3"}));
  if (digits == python || !is_number(digits) || digits.size() > 2) return false;
  const auto tagged = static_cast<unsigned>(std::stoi(digits));
  if (std::to_string(tagged) != digits || tagged > minor) return false;
  if (python.starts_with("py")) return abi == "none";
  if (abi == "abi3" || abi == "abi3t") return tagged >= first_abi3 && (abi == "abi3" || minor >= first_abi3t);
  if (tagged != minor || abi == "none" || !abi.starts_with(python)) return tagged == minor && abi == "none";
  const std::string flags = abi.substr(python.size());
  return flags.empty() || flags == "d" || (minor >= first_free_threaded && (flags == "t" || flags == "td")) ||
         (minor <= last_pymalloc && (flags == "m" || flags == "dm"));
}

bool is_real_platform(const std::string& tag) {
  const Platform platform(tag);
  if (platform.kind == Platform::Kind::any) return true;
  if (platform.kind == Platform::Kind::other) return is_listed_tag("other_platforms", tag);
  if (!is_listed_tag("arches", platform.arch) || contains(tag, "_0")) return false;
  if (platform.kind == Platform::Kind::musllinux) return tag.starts_with("musllinux_1_");
  if (platform.kind != Platform::Kind::manylinux) return true;
  const char* oldest = platform.arch == "x86_64" || platform.arch == "i686" ? "2_5" : "2_17";
  return platform.glibc.starts_with("2_") && compare_levels(platform.glibc, oldest) >= 0;
}

}  // namespace

std::vector<unsigned> pythons_for(const WheelName& name) {
  const Strings pythons = split(lowercase(name.python_tag), '.');
  Strings abis = split(lowercase(name.abi_tag), '.');
  if (lowercase(name.platform_tag) == "any")
    std::erase_if(abis, [](const std::string& abi) { return abi != "none"; });
  std::vector<unsigned> minors;
  for (unsigned minor = 0; minor <= newest_minor; ++minor) {
    const auto is_taken = [&](const std::string& python) {
      return std::ranges::any_of(abis,
                                 [&](const std::string& abi) { return python_takes(minor, python, abi); });
    };
    if (std::ranges::any_of(pythons, is_taken)) minors.push_back(minor);
  }
  return minors;
}

bool allows_python(std::string_view requires_python, unsigned minor) {
  const Requirement required{.specifiers =
                                 parse_specifiers(requires_python).value_or(std::vector<Specifier>())};
  const std::string series = fmt::format("3.{}.", minor);
  // Unless a clause names one of its releases, the first and the last stand for all.
  const unsigned step = contains(requires_python, series) ? 1 : newest_patch;
  for (unsigned patch = 0; patch <= newest_patch; patch += step) {
    if (required.allows({.release = series + std::to_string(patch)})) return true;
  }
  return false;
}

std::string tag_fault(const WheelName& name) {
  const Strings pythons = split(lowercase(name.python_tag), '.');
  if (std::ranges::any_of(pythons, [](const std::string& python) { return is_number(python.substr(0, 1)); }))
    return "a Python tag cannot start with a digit";
  if (std::ranges::none_of(split(lowercase(name.platform_tag), '.'), is_real_platform))
    return "no system has the platform tag " + name.platform_tag;
  const auto is_other = [](const std::string& python) { return is_listed_tag("other_pythons", python); };
  if (!pythons_for(name).empty() || std::ranges::any_of(pythons, is_other)) return "";
  return fmt::format("no Python has the tags {}-{}-{}", name.python_tag, name.abi_tag, name.platform_tag);
}

}  // namespace tebuild::packaging
