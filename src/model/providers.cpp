#include "tebuild/model/providers.hpp"

#include <map>
#include <nlohmann/json.hpp>

#include "tebuild/base/embedded.hpp"
#include "tebuild/base/text.hpp"

namespace tebuild::model {

std::string component_of(std::string_view header_or_library) {
  static const nlohmann::json components =
      nlohmann::json::parse(embedded_file("data/toolkit.json")).at("components");
  static const std::map<std::string, std::string> other_names = {
      {"cudaprofiler", "profiler"}, {"nvidia-ml", "nvml"}, {"nvtoolsext", "nvtx"}};
  const std::string name = lowercase(header_or_library);
  std::string longest;  // cusparseLt.h is not part of cusparse
  for (const auto& [component, facts] : components.items()) {
    const std::string header = lowercase(facts.at("header").get<std::string>());
    const bool is_prefix_of_its_files = header.starts_with(component);
    if (name == header || (is_prefix_of_its_files && name.starts_with(component) && component > longest))
      longest = component;
  }
  for (const auto& [prefix, component] : other_names) {
    if (name.starts_with(prefix)) return component;
  }
  return longest.empty() || !contains(name, "/") || name.starts_with("nvtx3/") ? longest : "";
}

std::string library_of(const std::string& header_or_library) {
  static const auto data = nlohmann::json::parse(embedded_file("data/library-headers.json"));
  for (const auto& [pattern, package] : data.at("packages").items()) {
    if (matches_pattern(pattern, header_or_library)) return package;
  }
  return data.at("names").value(lowercase(header_or_library), "");
}

std::string package_of(const std::string& module) {
  static const nlohmann::json packages =
      nlohmann::json::parse(embedded_file("data/project-names.json")).at("packages");
  return packages.value(module, "");
}

}  // namespace tebuild::model
