#include "tebuild/model/shipping.hpp"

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

}  // namespace tebuild::model
