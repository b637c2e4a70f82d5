#pragma once

#include <fmt/format.h>

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "tebuild/base/text.hpp"

namespace tebuild {

/// An enum with an `enum_names(E)` beside it, which lists its values' spellings in order. Such an enum
/// can be parsed, formatted with fmt, and converted to and from JSON.
template <typename Enum>
concept NamedEnum = std::is_enum_v<Enum> && requires(Enum value) {
  enum_names(value);
};

template <NamedEnum Enum>
std::string name_of(Enum value) {
  return enum_names(value).at(static_cast<std::size_t>(value));
}

template <NamedEnum Enum>
Strings names_of() {
  const auto names = enum_names(Enum{});
  return {names.begin(), names.end()};
}

template <NamedEnum Enum>
std::optional<Enum> parse_enum(std::string_view text) {
  const auto names = enum_names(Enum{});
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (text == names[i]) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

}  // namespace tebuild

template <tebuild::NamedEnum Enum>
struct fmt::formatter<Enum> : fmt::formatter<fmt::string_view> {
  auto format(Enum value, format_context& context) const {
    return formatter<string_view>::format(tebuild::name_of(value), context);
  }
};

// NLOHMANN_JSON_SERIALIZE_ENUM would read an unknown word as the first value, such as "passed".
template <tebuild::NamedEnum Enum>
struct nlohmann::adl_serializer<Enum, void> {
  template <typename Json>
  static void to_json(Json& json, Enum value) {
    json = tebuild::name_of(value);
  }

  template <typename Json>
  static void from_json(const Json& json, Enum& value) {
    const auto parsed = tebuild::parse_enum<Enum>(json.template get<std::string>());
    if (!parsed) throw Json::other_error::create(501, json.dump() + " is not a known value", nullptr);
    value = *parsed;
  }
};
