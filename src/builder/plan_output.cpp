#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "tebuild/builder/host_settings.hpp"
#include "tebuild/builder/plan.hpp"
#include "tebuild/model/names.hpp"

namespace tebuild::builder {
namespace {

Strings assignments(const model::Variables& texts, model::Variables names) {
  names["jobs"] = "{jobs}";
  names["nvcc_threads"] = "{nvcc_threads}";
  Strings lines;
  for (const auto& [name, value] : texts) lines.push_back(redact(name + "=" + model::expand(value, names)));
  return lines;
}

std::string predicted_asset(const Plan& plan) {
  model::Variables names = plan.names;
  names.emplace("version", "VERSION");
  return model::asset_name(plan.inputs.target, names);
}

std::string field(std::string_view label, const Strings& lines) {
  std::string text;
  for (const std::string& line : lines) {
    if (!line.empty()) text += fmt::format("  {:<11}{}\n", std::exchange(label, ""), printable(redact(line)));
  }
  return text;
}

std::string part_line(const Part& part) {
  Strings items = part.pins.empty() ? part.specs : part.pins;
  if (part.pins.empty()) {
    for (const auto& [header, spec] : part.unless_present)
      items.push_back(spec + " (unless torch brings it)");
    if (part.role == "requirements")
      items.insert(items.end(), part.requirements.begin(), part.requirements.end());
    if (part.role == "requirements" && !part.pyproject.empty()) items.emplace_back("pyproject.toml's");
  }
  return fmt::format("{} for {}, from {}: {}", part.role, part.arch,
                     part.index.empty() ? part.source : part.index, join(items, ", "));
}

}  // namespace

Json as_json(const Part& part) {
  return {{"role", part.role},
          {"source", part.source},
          {"arch", part.arch},
          {"conda_platform", arch_names(part.arch).at("conda")},
          {"specs", part.specs},
          {"estimate", static_cast<std::uint64_t>(part.estimated_gb * 1e9)},
          {"target", part.emulates},
          {"requirements", part.requirements},
          {"pyproject", part.pyproject},
          {"unless_present", part.unless_present},
          {"exclude", part.exclude},
          {"index", part.index},
          {"over", part.over},
          {"beside", part.beside},
          {"prefer", part.prefer},
          {"pins", part.pins},
          {"path", part.path}};
}

Json as_json(const Plan& plan) {
  Json json = {{"id", plan.inputs.target.id},
               {"method", plan.method},
               {"arch", plan.arch},
               {"container_arch", plan.container_arch},
               {"image", plan.image},
               {"needs", plan.inputs.target.needs},
               {"directory", plan.directory},
               {"network", plan.recipe().network},
               {"env", assignments(plan.env, plan.names)},
               {"config_settings", assignments(plan.config_settings, plan.names)},
               {"gencode", plan.gencode},
               {"precompile", plan.recipe().precompile},
               {"imports", plan.recipe().test.imports},
               {"asset", predicted_asset(plan)},
               {"layers", Json::object()},
               {"parts", Json::object()}};
  for (const Layer& layer : plan.layers)
    json["layers"][layer.role] = layer.pins.empty() ? layer.packages : layer.pins;
  for (const Part& part : plan.parts) {
    json["parts"][part.role] = {{"arch", part.arch},
                                {"source", part.source},
                                {"index", redact(part.index)},
                                {"specs", part.pins.empty() ? part.specs : part.pins},
                                {"path", part.path}};
  }
  return json;
}

std::string image_text(const Plan& plan) {
  Strings layers;
  for (const Layer& layer : plan.layers)
    layers.push_back(layer.role + ": " + join(layer.pins.empty() ? layer.packages : layer.pins, ", "));
  Strings parts;
  for (const Part& part : plan.parts) parts.push_back(part_line(part));
  return field("image", {plan.image.empty() ? "" : plan.image + ", and what it lacks of the following"}) +
         field("layers", layers) + field("parts", parts);
}

std::string as_text(const Plan& plan) {
  const model::Recipe& recipe = plan.recipe();
  return join(
      {field("method",
             {fmt::format("{}: for {}, in a container for {}", plan.method, plan.arch, plan.container_arch)}),
       field("needs", plan.inputs.target.needs), image_text(plan), field("directory", {plan.directory}),
       field("network", {recipe.network ? "on" : "off"}), field("env", assignments(plan.env, plan.names)),
       field("settings", assignments(plan.config_settings, plan.names)), field("gencode", plan.gencode),
       field("precompile", recipe.precompile),
       field("imports",
             {recipe.test.imports.empty() ? "none, so no smoke test" : join(recipe.test.imports, ", ")}),
       field("asset", {predicted_asset(plan)})},
      "");
}

}  // namespace tebuild::builder
