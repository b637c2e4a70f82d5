#include "tebuild/wheel/policy.hpp"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "tebuild/base/embedded.hpp"
#include "tebuild/base/error.hpp"
#include "tebuild/model/spelling.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::wheel {
namespace {

const nlohmann::json& policy_data() {
  static const auto data = nlohmann::json::parse(embedded_file("data/manylinux.json"));
  return data;
}

bool matches_listed(const nlohmann::json& patterns, const std::string& name) {
  return std::any_of(patterns.begin(), patterns.end(), [&](const nlohmann::json& pattern) {
    return matches_pattern(pattern.get_ref<const std::string&>(), name);
  });
}

/// Takes "2_28_" from the start of "2_28_x86_64".
std::string take_libc_version(Strings& parts) {
  std::string version = parts[0] + "_" + parts[1];
  parts.erase(parts.begin(), parts.begin() + 2);
  return version;
}

}  // namespace

int compare_levels(std::string_view left, std::string_view right) {
  return packaging::compare_numbers(replace_all(left, "_", "."), replace_all(right, "_", "."));
}

SymbolVersion::SymbolVersion(std::string_view version) : family(version.substr(0, version.find('_'))) {
  const std::string_view rest = version.substr(std::min(family.size() + 1, version.size()));
  if (packaging::is_dotted_number(rest)) number = rest;
}

Platform::Platform(std::string_view text) : tag(text) {
  Strings parts = split(lowercase(text), '_');
  if (parts == Strings{"any"}) kind = Kind::any;
  if (parts.size() < 2) return;
  const std::string system = parts.front();
  parts.erase(parts.begin());
  const bool has_version =
      parts.size() > 2 && packaging::is_number(parts[0]) && packaging::is_number(parts[1]);
  if (system == "linux") {
    kind = Kind::plain_linux;
  } else if (system == "manylinux" && has_version) {
    kind = Kind::manylinux;
    glibc = take_libc_version(parts);
  } else if (system == "musllinux" && has_version) {
    kind = Kind::musllinux;
    take_libc_version(parts);
  } else if (policy_data()["aliases"].contains(system)) {
    kind = Kind::manylinux;
    glibc = policy_data()["aliases"][system];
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

std::string parse_manylinux(std::string_view text) {
  const model::Spelling level = model::spell_manylinux(text);
  if (!level.problem.empty()) throw Error(ExitCode::usage, printable(level.problem), level.fix);
  return level.text;
}

Strings manylinux_levels(const std::string& arch) {
  const nlohmann::json& ceilings = policy_data()["ceilings"];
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
    newest_ = split(policy_data()["ceilings"][arch][level].get<std::string>(), ' ');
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
       packaging::compare_numbers(needed.number, SymbolVersion(newest_like(version)).number) <= 0)) {
    return Verdict::allowed;
  }
  return complete_ || (needed.family == "GLIBC" && !needed.number.empty()) ? Verdict::too_new
                                                                           : Verdict::unknown;
}

bool is_system_library(const std::string& soname, std::string_view glibc) {
  for (const auto& since : policy_data()["system_libraries"].items()) {
    if (matches_listed(since.value(), soname) && (glibc.empty() || compare_levels(since.key(), glibc) <= 0)) {
      return true;
    }
  }
  return false;
}

bool is_listed(const char* list, const std::string& name) {
  return matches_listed(policy_data().at(list), name);
}

std::string first_level_with(const std::string& library, std::string_view symbol) {
  using Levels = std::map<std::string, std::string, std::less<>>;
  static const auto libraries = nlohmann::json::parse(embedded_file("data/forbidden-symbols.json"))
                                    .at("allowed_from")
                                    .get<std::map<std::string, Levels>>();
  const auto symbols = libraries.find(library);
  if (symbols == libraries.end()) return "";
  const auto level = symbols->second.find(symbol);
  return level == symbols->second.end() ? "" : level->second;
}

std::string without_hash(std::string_view library) {
  constexpr std::size_t hash_size = 9;  // with its dash or dot
  std::size_t end = library.find(".so");
  std::string result(library);
  while (end != library.npos && end > hash_size &&
         (result[end - hash_size] == '-' || result[end - hash_size] == '.') &&
         result.find_first_not_of("0123456789abcdef", end - hash_size + 1) == end) {
    end -= hash_size;
    result.erase(end, hash_size);
  }
  return result;
}

}  // namespace tebuild::wheel
