#include "tebuild/model/shipping.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>

#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::model {

std::optional<std::uint64_t> parse_size(std::string_view text) {
  static const std::map<std::string, double> units = {{"", 1},         {"b", 1},       {"kb", 1e3},
                                                      {"mb", 1e6},     {"gb", 1e9},    {"kib", 0x1p10},
                                                      {"mib", 0x1p20}, {"gib", 0x1p30}};
  text = trim(text);
  const std::string number(text.substr(0, text.find_first_not_of("0123456789.")));
  const auto unit = units.find(lowercase(trim(text.substr(number.size()))));
  if (unit == units.end() || number.size() > 15 || !packaging::is_dotted_number(number) ||
      split(number, '.').size() > 2)
    return std::nullopt;
  const double bytes = std::round(std::stod(number) * unit->second);
  if (bytes < 1 || bytes > 0x1p60) return std::nullopt;
  return static_cast<std::uint64_t>(bytes);
}

Spelling spell_size(std::string_view text) {
  if (parse_size(text)) return {std::string(trim(text))};
  return {std::string(text), fmt::format("\"{}\" is not a size", text),
          "write it like 100MiB or 1.5GB; the units are B, kB, MB, GB, KiB, MiB and GiB"};
}

Spelling spell_library(std::string_view text) {
  const std::string_view spec = trim(text);
  // A colon or a slash would name another channel, or a URL.
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || contains("_-.+ =<>!~,|*{}", std::string(1, static_cast<char>(c)));
  };
  const bool has_name = spec.find_first_of("-.+=<>!~,|*") != 0;
  if (has_name && std::all_of(spec.begin(), spec.end(), is_allowed)) return {std::string(spec)};
  return {std::string(text), fmt::format("\"{}\" is not a package of conda-forge", text),
          "write it like libpng, or \"libpng >=1.6\""};
}

Spelling spell_soname(std::string_view text) {
  if (!contains(text, "/")) return {std::string(text)};
  return {std::string(text), fmt::format("\"{}\" is a path, and not the name of a library", text),
          "write it like libgomp.so.1, or \"libmpi*\""};
}

}  // namespace tebuild::model
