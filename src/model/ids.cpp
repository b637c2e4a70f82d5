#include <fmt/core.h>

#include <algorithm>
#include <cstdint>

#include "tebuild/model/names.hpp"
#include "tebuild/model/spelling.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::model {
namespace {

constexpr std::size_t longest_readable_id = 120;

bool is_id_letter(char c) { return (c >= 'a' && c <= 'z') || c == '_'; }
bool is_id_character(char c) { return is_id_letter(c) || (c >= '0' && c <= '9') || c == '.'; }

/// FNV-1a, folded to 48 bits. Ids name folders and artifacts, so this can never change.
std::string id_digest(const std::vector<const Tuple::Entry*>& entries) {
  constexpr std::uint64_t prime = 0x100000001b3;
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const Tuple::Entry* entry : entries) {
    for (const std::string* text : {&entry->first, &entry->second}) {
      for (const unsigned char byte : *text) hash = (hash ^ byte) * prime;
      hash *= prime;  // a zero byte, which no text contains
    }
  }
  return fmt::format("{:012x}", (hash ^ (hash >> 48)) & 0xffffffffffff);
}

/// One part of an id. For a readable entry, no other readable entry gives the same part.
std::string id_part(std::string_view key, const std::string& value) {
  if (key == "python") return "py" + value;
  if (key == "cuda") return value == "cpu" ? value : "cu" + value;
  if (key == "arch") return value;
  if (key == "cxx11_abi") return value == "true" ? "abi1" : "abi0";
  if (key == "sm") return "sm" + replace_all(replace_all(value, ";", "_"), "+PTX", "ptx");
  if (key == "image") return value.substr(value.rfind('/') + 1);
  const bool taken = key == "py" || key == "cu" || key == "abi" || key == "x" || key == "aarch";
  std::string part(key);
  if (!packaging::is_number(std::string_view(value).substr(0, 1)) || !is_id_letter(key.back()) || taken)
    part += '.';
  return part += value;
}

bool is_readable(std::string_view key, std::string_view value) {
  if (key == "sm" || key == "cxx11_abi") return true;
  return key != "image" && std::ranges::all_of(key, is_id_letter) && !value.empty() &&
         !value.ends_with('.') && std::ranges::all_of(value, is_id_character);
}

}  // namespace

std::string row_id(const Tuple& values) {
  const Strings& known = known_keys();
  std::vector<std::pair<std::ptrdiff_t, const Tuple::Entry*>> ranked;
  ranked.reserve(values.entries().size());
  for (const Tuple::Entry& entry : values.entries()) {
    ranked.emplace_back(std::ranges::find(known, entry.first) - known.begin(), &entry);
  }
  std::ranges::sort(ranked, [](const auto& left, const auto& right) {
    return left.first != right.first ? left.first < right.first : left.second->first < right.second->first;
  });
  std::string id;
  const auto append = [&](const std::string& part) {
    if (!id.empty()) id += '-';
    id += part;
  };
  std::vector<const Tuple::Entry*> digested;
  for (const auto& [rank, entry] : ranked) {
    std::string part = id_part(entry->first, entry->second);
    const bool fits = id.size() + part.size() < longest_readable_id;
    if (!fits || !is_readable(entry->first, entry->second)) {
      digested.push_back(entry);
      if (!fits || part.size() > 32) continue;
      part = lowercase(part);
      std::replace_if(part.begin(), part.end(), std::not_fn(is_id_character), '_');
    }
    append(part);
  }
  if (!digested.empty() || id.empty()) append(id_digest(digested));
  return id;
}

std::string core_id(std::string_view wheel, const Tuple& values) {
  const std::string& arch = values.get("arch");
  return fmt::format("{}-cu{}{}{}", wheel, packaging::major_version(values.get("cuda")),
                     arch.empty() ? "" : "-", arch);
}

}  // namespace tebuild::model
