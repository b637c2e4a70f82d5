#include "tebuild/wheel/variant.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tebuild/base/embedded.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"
#include "tebuild/sys/url.hpp"

namespace tebuild::wheel {
namespace {

constexpr const char* nvidia_namespace = "nvidia";

const nlohmann::json& variant_data() {
  static const auto data = nlohmann::json::parse(embedded_file("data/variants.json"));
  return data;
}

const Strings& values_for(const Properties& properties, const char* feature) {
  static const Strings none;
  return properties.contains(feature) ? properties.at(feature) : none;
}

/// A GPU X.Y accepts XY_real down to X0_real, and then X0_virtual. Returns the place of the best value.
std::optional<int> place_of_gpu(const Strings& values, unsigned sm) {
  const unsigned minor = sm % 10;
  for (unsigned step = 0; step <= minor; ++step) {
    if (contains(values, fmt::format("{}_real", sm - step))) return static_cast<int>(step);
  }
  if (contains(values, fmt::format("{}_virtual", sm - minor))) return static_cast<int>(minor + 1);
  return std::nullopt;
}

}  // namespace

std::string variant_file(const std::string& label, const Properties& properties) {
  nlohmann::json json = variant_data()["header"];
  json["variants"][label] = nlohmann::json::object();
  for (auto [feature, values] : properties) {
    std::ranges::sort(values);
    json["variants"][label][nvidia_namespace][feature] = values;
  }
  return json.dump(2) + "\n";
}

std::string variant_file_in(const Archive& archive) {
  return archive.has(archive.info_path(variant_file_name)) ? archive.read_info(variant_file_name) : "";
}

Properties parse_variant_file(const std::string& text, const std::string& label) {
  if (text.empty())
    throw Error(fmt::format("its name has the label {}, but it has no {}", label, variant_file_name));
  try {
    const auto json = nlohmann::json::parse(text);
    json.at("$schema").get<std::string>();
    const Strings namespaces = json.at("default-priorities").at("namespace");
    const std::map<std::string, std::map<std::string, Properties>> variants = json.at("variants");
    if (variants.size() != 1 || !variants.contains(label))
      throw Error(fmt::format("{} must describe the label {}, and no other", variant_file_name, label));
    Properties properties;
    for (const auto& [space, features] : variants.at(label)) {
      if (!contains(namespaces, space))
        throw Error(
            fmt::format("{} gives the namespace {} no priority", variant_file_name, printable(space)));
      for (auto [feature, values] : features) {
        const bool is_bound = space == nvidia_namespace && feature.starts_with("cuda_version_");
        const auto is_value = [&](const std::string& value) {
          return is_bound ? packaging::is_dotted_number(value) : sys::is_plain_name(value);
        };
        if (values.empty() || !std::ranges::all_of(values, is_value))
          throw Error(fmt::format("{} has no valid value of {}", variant_file_name, printable(feature)));
        std::ranges::sort(values);
        properties[space == nvidia_namespace ? feature : space + " :: " + feature] = values;
      }
    }
    return properties;
  } catch (const nlohmann::json::exception& error) {
    throw Error(fmt::format("{} is damaged: {}", variant_file_name, printable(error.what())));
  }
}

Properties properties_of(const Archive& archive) {
  const std::string label = archive.name().label;
  return label.empty() ? Properties() : parse_variant_file(variant_file_in(archive), label);
}

std::string merge_variant_files(const Strings& texts) {
  nlohmann::json merged = nlohmann::json::object();
  Strings namespaces;
  for (const std::string& text : texts) {
    const auto json = nlohmann::json::parse(text);
    for (const std::string space : json.at("default-priorities").at("namespace")) {
      if (!contains(namespaces, space)) namespaces.push_back(space);
    }
    merged.merge_patch(json);
  }
  merged["default-priorities"]["namespace"] = namespaces;
  return merged.dump(2) + "\n";
}

std::string describe(const Properties& properties) {
  Strings parts;
  for (const auto& [feature, values] : properties) parts.push_back(feature + " " + join(values, ", "));
  return parts.empty() ? "no properties" : printable(join(parts, "; "));
}

Strings foreign_features(const Properties& properties) {
  Strings features;
  for (const auto& [feature, values] : properties) {
    if (feature != sm_feature && feature != lower_bound_feature && feature != upper_bound_feature)
      features.push_back(feature);
  }
  return features;
}

bool promises_gpu(const Properties& properties, unsigned sm) {
  return !properties.contains(sm_feature) || place_of_gpu(properties.at(sm_feature), sm).has_value();
}

unsigned promised_driver(const Properties& properties) {
  const Strings& bounds = values_for(properties, lower_bound_feature);
  return bounds.empty() ? 0 : first_driver_of(*std::ranges::min_element(bounds, packaging::numbers_less));
}

std::optional<std::vector<int>> preference(const Properties& properties, unsigned sm, unsigned driver) {
  if (!foreign_features(properties).empty() || (sm == 0 && !properties.empty()) ||
      !promises_gpu(properties, sm))
    return std::nullopt;
  // The provider's order is the lower bound, the upper bound and then the GPU. A variant that has a feature
  // comes before one that lacks it, and a higher bound before a lower one.
  constexpr int lacks = 1 << 20;
  std::vector<int> places;
  for (const char* feature : {lower_bound_feature, upper_bound_feature}) {
    int best = lacks;
    for (const std::string& bound : values_for(properties, feature)) {
      const unsigned first = first_driver_of(bound);
      if (driver == 0 || (first <= driver) == (feature == std::string_view(lower_bound_feature)))
        best = std::min(best, -static_cast<int>(first));
    }
    if (best == lacks && properties.contains(feature)) return std::nullopt;
    places.push_back(best);
  }
  places.push_back(place_of_gpu(values_for(properties, sm_feature), sm).value_or(lacks));
  return places;
}

unsigned first_driver_of(std::string_view cuda) {
  const nlohmann::json& drivers = variant_data()["drivers"];
  if (packaging::numbers_less(cuda, drivers.front()[0].get<std::string>())) return 0;
  for (const nlohmann::json& row : drivers) {
    if (!packaging::numbers_less(row[0].get<std::string>(), cuda)) return row[1];
  }
  return drivers.back()[1].get<unsigned>() + 1;  // later than all that the table has
}

std::string cuda_that_implies(unsigned driver) {
  for (const nlohmann::json& row : variant_data()["drivers"]) {
    if (row[1].get<unsigned>() >= driver) return row[0];
  }
  return {};
}

}  // namespace tebuild::wheel
