#include "tebuild/packaging/manylinux.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tebuild/base/embedded.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::packaging {
namespace {

/// Takes "2_28_" from the start of "2_28_x86_64".
std::string take_libc_version(Strings& parts) {
  std::string version = parts[0] + "_" + parts[1];
  parts.erase(parts.begin(), parts.begin() + 2);
  return version;
}

}  // namespace

const nlohmann::json& manylinux_data() {
  static const auto data = nlohmann::json::parse(embedded_file("data/manylinux.json"));
  return data;
}

int compare_levels(std::string_view left, std::string_view right) {
  return compare_numbers(replace_all(left, "_", "."), replace_all(right, "_", "."));
}

SymbolVersion::SymbolVersion(std::string_view version) : family(version.substr(0, version.find('_'))) {
  const std::string_view rest = version.substr(std::min(family.size() + 1, version.size()));
  if (is_dotted_number(rest)) number = rest;
}

Platform::Platform(std::string_view text) : tag(text) {
  Strings parts = split(lowercase(text), '_');
  if (parts == Strings{"any"}) kind = Kind::any;
  if (parts.size() < 2) return;
  const std::string system = parts.front();
  parts.erase(parts.begin());
  const bool has_version = parts.size() > 2 && is_number(parts[0]) && is_number(parts[1]);
  if (system == "linux") {
    kind = Kind::plain_linux;
  } else if (system == "manylinux" && has_version) {
    kind = Kind::manylinux;
    glibc = take_libc_version(parts);
  } else if (system == "musllinux" && has_version) {
    kind = Kind::musllinux;
    take_libc_version(parts);
  } else if (manylinux_data()["aliases"].contains(system)) {
    kind = Kind::manylinux;
    glibc = manylinux_data()["aliases"][system];
  }
  if (kind != Kind::other) arch = join(parts, "_");
}

std::vector<Platform> platforms_of(std::string_view tag_set) {
  const Strings tags = split(tag_set, '.');
  return {tags.begin(), tags.end()};
}

std::optional<Platform> oldest_manylinux_in(std::string_view tag_set) {
  std::optional<Platform> oldest;
  for (const Platform& platform : platforms_of(tag_set)) {
    if (platform.kind == Platform::Kind::manylinux &&
        (!oldest || compare_levels(platform.glibc, oldest->glibc) < 0))
      oldest = platform;
  }
  return oldest;
}

Strings manylinux_levels(const std::string& arch) {
  const nlohmann::json& ceilings = manylinux_data()["ceilings"];
  Strings levels;
  if (!ceilings.contains(arch)) return levels;
  for (const auto& level : ceilings[arch].items()) levels.push_back(level.key());
  std::ranges::sort(levels,
                    [](const std::string& a, const std::string& b) { return compare_levels(a, b) < 0; });
  return levels;
}

Ceiling::Ceiling(std::string_view glibc, const std::string& arch) {
  for (const std::string& level : manylinux_levels(arch)) {
    complete_ = compare_levels(level, glibc) >= 0;
    if (compare_levels(level, glibc) > 0) break;
    newest_ = split(manylinux_data()["ceilings"][arch][level].get<std::string>(), ' ');
  }
  complete_ = complete_ && !newest_.empty();
  // Between and beyond the table's levels, the tag itself says which glibc it means.
  const std::string own = "GLIBC_" + replace_all(glibc, "_", ".");
  if (compare_levels(SymbolVersion(newest_like(own)).number, glibc) < 0) newest_.insert(newest_.begin(), own);
}

std::string Ceiling::newest_like(std::string_view version) const {
  const std::string family = SymbolVersion(version).family;
  const auto found = std::ranges::find_if(newest_, [&](const std::string& allowed) {
    const SymbolVersion parsed(allowed);
    return parsed.family == family && !parsed.number.empty();
  });
  return found == newest_.end() ? "" : *found;
}

Ceiling::Verdict Ceiling::judge(std::string_view version) const {
  const SymbolVersion needed(version);
  if (contains(newest_, version) ||
      (!needed.number.empty() &&
       compare_numbers(needed.number, SymbolVersion(newest_like(version)).number) <= 0)) {
    return Verdict::allowed;
  }
  return complete_ || (needed.family == "GLIBC" && !needed.number.empty()) ? Verdict::too_new
                                                                           : Verdict::unknown;
}

}  // namespace tebuild::packaging
