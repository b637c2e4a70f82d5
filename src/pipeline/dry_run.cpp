#include "tebuild/pipeline/report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "tebuild/base/secrets.hpp"
#include "tebuild/environment/obstacles.hpp"
#include "tebuild/model/names.hpp"
#include "tebuild/pipeline/estimate.hpp"
#include "tebuild/source/snapshot.hpp"

namespace tebuild::pipeline {
namespace {

/// With the placeholders that the plan has. The number of compilers is chosen on the engine.
Strings shown(const model::Templates& texts, const Plan& plan) {
  model::Variables names = plan.names();
  names.insert({{"jobs", "{jobs}"}, {"nvcc_threads", "{nvcc_threads}"}});
  return expand_known(texts, names);
}

Strings assignments(const model::TemplateMap& texts, const Plan& plan) {
  Strings lines;
  for (const auto& [name, text] : texts) lines.push_back(redact(name + "=" + shown({text}, plan).front()));
  return lines;
}

Strings download_lines(const Plan& plan) {
  Strings lines;
  for (const model::Download& download : plan.recipe().downloads)
    lines.push_back(join(shown({download.url, download.to}, plan), download.to.empty() ? "" : " to "));
  return lines;
}

std::string planned_asset(const Plan& plan) {
  model::Variables names = plan.names();
  names.emplace("version", "VERSION");
  return model::asset_name(plan.target(), names);
}

std::string field(std::string_view label, const Strings& lines) {
  std::string text;
  for (const std::string& line : lines) {
    if (!line.empty())
      text += fmt::format("  {:<11}{}\n", std::exchange(label, ""), printable(hide_passwords(line)));
  }
  return text;
}

/// What holds a core's libraries down. The versions themselves are known once the index has been asked.
Strings caps_of(const environment::Part& part, const Plan& plan) {
  Strings frameworks;
  for (const agent::FrameworkBuild& build : part.fit) frameworks.push_back(join(build.specs, " "));
  if (frameworks.empty()) return {};
  const std::string users = join(frameworks, " and ");
  const Strings components = shown(plan.recipe().cuda_components, plan);
  Strings caps;
  Strings capped;
  for (const char* library : {"cuBLAS", "cuDNN", "NCCL"}) {
    for (const std::string& entry : components) {
      const auto [name, version] = environment::parse_component(entry);
      if (name != lowercase(library) || (version.starts_with("==") && !contains(version, "*"))) continue;
      if (contains(version, ">") || contains(version, "~")) {
        caps.push_back(fmt::format("{}{} even if that of {} is older", library, version, users));
      } else {
        capped.emplace_back(library);
      }
    }
  }
  if (!capped.empty())
    caps.push_back(fmt::format("{} no newer than those of {}", join(capped, " and "), users));
  return caps;
}

std::string part_line(const environment::Part& part, const Plan& plan) {
  Strings items = part.wanted();
  if (part.pins.empty()) {
    for (const auto& [header, spec] : part.unless_present) {
      items.push_back(fmt::format("{} (unless {} brings {})", spec, plan.target().framework().name,
                                  environment::has_own_version(spec) ? "such a version" : "it"));
    }
    items.insert(items.end(), part.project_specs.begin(), part.project_specs.end());
    std::ranges::move(caps_of(part, plan), std::back_inserter(items));
  }
  return fmt::format("{} for {}, from {}: {}", part.name(), part.arch,
                     part.index.empty() ? name_of(part.source) : redact(part.index), join(items, ", "));
}

std::string target_text(const PlannedTarget& planned, const Forecast& forecast) {
  const std::string& id = planned.target.id;
  if (!planned.prebuilt.empty()) return id + "\n" + field("prebuilt", {planned.prebuilt});
  const Plan& plan = planned.plan;
  const model::Recipe& recipe = plan.recipe();
  const environment::ImageInputs& image = plan.image_inputs;
  const std::optional<Estimate> expected = forecast.estimate(planned);
  return join(
      {id,
       planned.selected ? "\n" : " (needed: built only if it is missing from OUT)\n",
       field("source", {planned.source->name()}),
       field("patches", shown(recipe.patches, plan)),
       field("method", {fmt::format("{}: for {}, in a container for {}", image.method, image.arch,
                                    image.container_arch())}),
       field("rehearsal",
             {planned.is_rehearsal() ? "no GPU code is generated, and nothing can be published" : ""}),
       field("proof", {planned.proof ? planned.proof->target.id + " is rehearsed from it" : ""}),
       field("note", {plan.note}),
       field("needs", planned.target.needs),
       field("serves", model::served_tuples(planned.target)),
       image_text(plan),
       field("directory", {plan.directory}),
       field("network", {recipe.network ? "on" : "off"}),
       field("downloads", download_lines(plan)),
       field("downloader", {recipe.downloader.enabled ? "setup.py must ask for the asset" : ""}),
       field("env", assignments(plan.env, plan)),
       field("settings", assignments(recipe.config_settings, plan)),
       field("gencode", plan.gencode),
       field("precompile", shown(recipe.precompile, plan)),
       field("imports", {recipe.test.imports.empty() ? "none; its binaries are still loaded"
                                                     : join(shown(recipe.test.imports, plan), ", ")}),
       field("asset", {planned_asset(plan)}),
       field("estimate", {expected ? estimate_text(*expected) : ""})},
      "");
}

agent::Json target_json(const PlannedTarget& planned, const Forecast& forecast) {
  if (!planned.prebuilt.empty())
    return {{"id", planned.target.id}, {"prebuilt", hide_passwords(planned.prebuilt)}};
  const Plan& plan = planned.plan;
  const model::Recipe& recipe = plan.recipe();
  agent::Json json = {{"id", planned.target.id},
                      {"source", planned.source->origin},
                      {"patches", shown(recipe.patches, plan)},
                      {"selected", planned.selected},
                      {"rehearsal", planned.is_rehearsal()},
                      {"proof", planned.proof ? planned.proof->target.id : ""},
                      {"method", plan.image_inputs.method},
                      {"arch", plan.image_inputs.arch},
                      {"container_arch", plan.image_inputs.container_arch()},
                      {"image", plan.image_inputs.own_image()},
                      {"note", plan.note},
                      {"needs", planned.target.needs},
                      {"serves", model::served_tuples(planned.target)},
                      {"directory", plan.directory},
                      {"network", recipe.network},
                      {"env", assignments(plan.env, plan)},
                      {"config_settings", assignments(recipe.config_settings, plan)},
                      {"gencode", plan.gencode},
                      {"precompile", shown(recipe.precompile, plan)},
                      {"imports", shown(recipe.test.imports, plan)},
                      {"asset", planned_asset(plan)},
                      {"layers", agent::Json::object()},
                      {"parts", agent::Json::object()}};
  if (const std::optional<Estimate> expected = forecast.estimate(planned)) {
    json["estimate"] = {{"jobs", expected->jobs},
                        {"slices", expected->slices},
                        {"unsliced_seconds", expected->unsliced_seconds},
                        {"longest_job_seconds", expected->longest_job_seconds},
                        {"elapsed_seconds", expected->elapsed_seconds}};
  }
  for (const environment::Layer& layer : plan.packages.layers) json["layers"][layer.name] = layer.wanted();
  for (const environment::Part& part : plan.packages.parts) {
    json["parts"][part.name()] = {{"arch", part.arch},
                                  {"source", part.source},
                                  {"index", redact(part.index)},
                                  {"specs", part.wanted()},
                                  {"path", part.path}};
  }
  return json;
}

/// Each once. An sdist on an index has none, since a dry run does not download it.
std::vector<const source::Snapshot*> snapshots_of(const std::vector<PlannedTarget>& targets) {
  std::vector<const source::Snapshot*> snapshots;
  std::set<const source::Snapshot*> seen;
  for (const PlannedTarget& planned : targets) {
    if (planned.source && planned.source->archive && seen.insert(planned.source.get()).second)
      snapshots.push_back(planned.source.get());
  }
  return snapshots;
}

}  // namespace

std::string image_text(const Plan& plan) {
  Strings layers;
  for (const environment::Layer& layer : plan.packages.layers)
    layers.push_back(layer.name + ": " + join(layer.wanted(), ", "));
  Strings parts;
  for (const environment::Part& part : plan.packages.parts) parts.push_back(part_line(part, plan));
  const std::string& own = plan.image_inputs.own_image();
  return field("image", {own.empty() ? "" : own + ", and whichever of the following it does not have"}) +
         field("layers", layers) + field("parts", parts);
}

std::string plan_text(const std::vector<PlannedTarget>& targets, const Forecast& forecast) {
  std::string text;
  for (const PlannedTarget& planned : targets)
    text += (text.empty() ? "" : "\n") + target_text(planned, forecast);
  for (const source::Snapshot* snapshot : snapshots_of(targets))
    text += "\n" + source::report_text(*snapshot);
  text += "\nrelease: a simulation of the workflow, from an empty compiler cache\n";
  for (const auto& [label, lines] : forecast.fields()) text += field(label, lines);
  return text;
}

std::string plan_json(const std::vector<PlannedTarget>& targets, const Forecast& forecast) {
  agent::Json json = {
      {"targets", agent::Json::array()}, {"sources", agent::Json::array()}, {"release", forecast.json()}};
  for (const PlannedTarget& planned : targets) json["targets"].push_back(target_json(planned, forecast));
  for (const source::Snapshot* snapshot : snapshots_of(targets))
    json["sources"].push_back(source::report_json(*snapshot));
  return agent::json_text(json);
}

}  // namespace tebuild::pipeline
