#include "tebuild/adopt/versions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>
#include <utility>

#include "tebuild/adopt/readers.hpp"
#include "tebuild/adopt/yaml_text.hpp"
#include "tebuild/base/embedded.hpp"
#include "tebuild/lint/validate.hpp"
#include "tebuild/model/framework.hpp"
#include "tebuild/model/placeholders.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::adopt {
namespace {

using model::Tuple;

const std::string& framework_key() { return model::default_framework().name; }

/// The value of a key for a project that does not care.
std::string current(const std::string& key) {
  static const std::string newest = config::Compatibility().published_values(framework_key()).back();
  static const std::map<std::string, std::string> values =
      nlohmann::json::parse(embedded_file("data/toolkit.json")).at("first_row");
  return key == framework_key() ? newest : values.at(key);
}

/// The supported ones of `versions`: the preferred one, then older ones, then newer ones, the nearest first.
Strings by_preference(Strings versions, const Supported& supported, const std::string& usual) {
  const std::string& preferred = supported.preferred.empty() ? usual : supported.preferred;
  std::erase_if(versions, [&](const std::string& version) {
    const auto names_it = [&](const std::string& series) {
      return packaging::has_version_prefix(version, series);
    };
    return !supported.in_range(version) ||
           (!supported.named.empty() && std::ranges::none_of(supported.named, names_it));
  });
  std::ranges::stable_sort(versions, packaging::numbers_less);
  std::reverse(versions.begin(), std::ranges::find_if(versions, [&](const std::string& version) {
                 return packaging::numbers_less(preferred, version);
               }));
  return versions;
}

Tuple with_value(Tuple tuple, const std::string& key, const std::string& value) {
  if (!value.empty()) tuple.set(key, value);
  return tuple;
}

}  // namespace

Strings released_pythons() {
  Strings pythons = config::Compatibility().published_values("python");
  std::ranges::sort(pythons);
  std::ranges::stable_sort(pythons, packaging::numbers_less);
  return pythons;
}

bool is_ngc(const Tuple& tuple) { return model::tuple_placeholder(tuple, "ngc").has_value(); }

Diagnostics validate_text(const std::string& yaml, const sys::TemporaryFolder& scratch) {
  sys::write_file(scratch.path() / "tebuild.yaml", yaml);
  return lint::validate(scratch.path() / "tebuild.yaml");
}

VersionChooser::VersionChooser(ProjectSurvey& project) : project_(project) {
  if (!project_.other_framework.empty())
    note_range(project_.python, ">=" + current(project_.other_framework + "_oldest_python"));
  if (project_.has_build_file && first_tuples().empty()) relax_requirements();
}

void VersionChooser::relax_requirements() {
  const std::vector<std::pair<std::string, std::function<void()>>> requirements = {
      {"list of Pythons", [&] { project_.python.named.clear(); }},
      {"list of GPUs", [&] { project_.gpus = {}; }},
      {"CUDA versions", [&] { project_.cuda = {}; }},
      {framework_key() + " versions", [&] { project_.framework = {}; }},
      {"Python versions", [&] { project_.python = {}; }}};
  const ProjectSurvey asked = project_;
  std::string ignored = "versions";
  for (const auto& [what, drop] : requirements) {
    drop();
    if (!first_tuples().empty()) {
      ignored = what;
      break;
    }
    project_ = asked;
  }
  if (first_tuples().empty()) {
    for (const auto& requirement : requirements) requirement.second();
  }
  project_.warnings.push_back(
      fmt::format("tebuild can build nothing that fits the project's {}, so the file has others", ignored));
}

Tuples VersionChooser::first_tuples() {
  Tuples tuples;
  for (const Tuple& tuple : complete(with_value({}, "arch", project_.arches.front()))) {
    for (const std::string& arch : project_.arches) {
      if (problem_with(with_value(tuple, "arch", arch)).empty())
        tuples.push_back(with_value(tuple, "arch", arch));
    }
  }
  return tuples;
}

Tuples VersionChooser::complete(const Tuple& given) {
  if (!project_.has_build_file) return {given};
  for (const std::string& version : framework_choices(given)) {
    const Tuple with_framework = with_value(given, framework_key(), version);
    for (const std::string& cuda : cuda_choices(with_framework)) {
      Tuple tuple = with_value(with_framework, "cuda", cuda);
      // The table rules most choices out much sooner than `validate` would.
      if (!version.empty() && !table_.publishes(tuple, true)) continue;
      if (!add_gpus(tuple, given.has("cuda")) ||
          (!tuple.has("nvcc") && !table_.missing_targets(cuda, tuple.get("sm")).empty()))
        continue;
      if (const std::string& other = project_.other_framework; !other.empty() && !tuple.has(other))
        tuple.set(other, current(other));
      if (Tuples tuples = with_pythons(tuple); !tuples.empty()) return tuples;
    }
  }
  return {};
}

Tuple VersionChooser::with_later_nvcc(Tuple tuple) const {
  const std::string toolkit = packaging::minor_version(tuple.get("cuda"));
  const config::TorchSeries* series =
      tuple.has(framework_key()) ? table_.torch(tuple.get(framework_key())) : nullptr;
  if (!project_.has_build_file || series == nullptr || tuple.has("image") ||
      table_.toolkit(toolkit) == nullptr)
    return tuple;
  const Strings published = config::cudas_of(*series, tuple.get("arch"), true);
  for (const std::string& cuda :
       contains(published, toolkit) ? Strings() : config::cudas_of(*series, tuple.get("arch"), false)) {
    if (packaging::major_version(cuda) != packaging::major_version(toolkit) ||
        !packaging::numbers_less(cuda, toolkit))
      continue;
    tuple.set("cuda", cuda);
    tuple.set("nvcc", toolkit);
  }
  return tuple;
}

Strings VersionChooser::framework_choices(const Tuple& tuple) const {
  if (!project_.uses_framework || tuple.has(framework_key()) || is_ngc(tuple)) return {""};
  Strings releases;
  for (const config::TorchSeries& series : table_.torches())
    releases.insert(releases.end(), series.releases.begin(), series.releases.end());
  return by_preference(releases, project_.framework, current(framework_key()));
}

Strings VersionChooser::cuda_choices(const Tuple& tuple) const {
  if ((!project_.uses_cuda && !project_.uses_framework) || tuple.has("cuda") || tuple.has("image"))
    return {""};
  const config::TorchSeries* series =
      tuple.has(framework_key()) ? table_.torch(tuple.get(framework_key())) : nullptr;
  if (series == nullptr) {
    Strings toolkits;
    for (const config::Toolkit& toolkit : table_.toolkits()) toolkits.push_back(toolkit.version);
    return by_preference(toolkits, project_.cuda, current("cuda"));
  }
  // Most users have the build that is on PyPI.
  const auto on_pypi = series->pypi.find("x86_64");
  return by_preference(config::cudas_of(*series, tuple.get("arch"), false), project_.cuda,
                       on_pypi == series->pypi.end() ? current("cuda") : on_pypi->second);
}

bool VersionChooser::add_gpus(Tuple& tuple, bool may_use_default) const {
  if (tuple.get("cuda") == "cpu") tuple.erase("sm");
  if (!project_.has_kernels || tuple.get("cuda") == "cpu" || tuple.has("sm")) return true;
  const auto known_to_nvcc = [&](model::SmList gpus) {
    const Strings missing = table_.missing_targets(tuple.has("cuda") ? tuple.get("cuda") : current("cuda"),
                                                   to_string(gpus.native));
    for (model::SmSet* set : {&gpus.native, &gpus.ptx})
      std::erase_if(*set, [&](const model::Sm& sm) {
        return contains(missing, to_string(sm)) || sm.number <= project_.newest_refused_gpu;
      });
    return gpus;
  };
  model::SmList gpus = known_to_nvcc(project_.gpus);
  if (project_.gpus.native.empty() || (gpus.native.empty() && may_use_default))
    gpus = known_to_nvcc(model::parse_sm_list(current("sm")).value_or(model::SmList()));
  if (!gpus.native.empty()) tuple.set("sm", to_string(gpus));
  return !gpus.native.empty();
}

Tuples VersionChooser::with_pythons(const Tuple& tuple) {
  if (!problem_with(tuple).empty()) return {};
  if (tuple.has("python") || is_ngc(tuple)) return {tuple};
  Strings pythons = project_.python.named;
  const auto is_free_threaded = [](const std::string& python) { return python.ends_with('t'); };
  if (project_.python_abi != PythonAbi::one) std::erase_if(pythons, is_free_threaded);
  const bool takes_list = !pythons.empty();
  if (takes_list) {
    std::ranges::stable_sort(pythons, packaging::numbers_less);
  } else {
    pythons = table_.published_values("python");
    std::erase_if(pythons, is_free_threaded);
    pythons = by_preference(pythons, {.range = project_.python.range}, current("python"));
  }
  Tuples tuples;
  for (const std::string& python : pythons) {
    const Tuple candidate = with_value(tuple, "python", python);
    if (!project_.python.in_range(python) || !problem_with(candidate).empty()) continue;
    tuples.push_back(candidate);
    if (!takes_list) break;
  }
  return tuples;
}

std::string VersionChooser::problem_with(const Tuple& tuple) {
  const std::string& version = tuple.get(framework_key());
  if (project_.has_build_file && !is_ngc(tuple) && !packaging::major_version(version).empty() &&
      packaging::numbers_less(version, table_.torches().front().series))
    return fmt::format("{} {} is older than any that tebuild knows", framework_key(), version);
  const auto [known, is_new] = problems_.try_emplace(model::describe(tuple));
  if (!is_new) return known->second;
  const std::string own_nvcc = tuple.has("nvcc") ? "nvcc: " + tuple.get("nvcc") : "";
  const std::string yaml = "waive: [misspelt-key]\n" + tuples_text({tuple}, {}) +
                           (project_.has_build_file ? "wheels: {extension: {" + own_nvcc + "}}\n" : "");
  for (const Diagnostic& finding : validate_text(yaml, scratch_)) {
    if (finding.severity == Severity::error && known->second.empty()) known->second = finding.message;
  }
  return known->second;
}

}  // namespace tebuild::adopt
