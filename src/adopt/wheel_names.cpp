#include "tebuild/adopt/first_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "tebuild/agent/setting_names.hpp"
#include "tebuild/model/framework.hpp"
#include "tebuild/model/placeholders.hpp"
#include "tebuild/model/spelling.hpp"
#include "tebuild/packaging/dotted_numbers.hpp"

namespace tebuild::adopt {
namespace {

using model::Tuple;

constexpr const char* first_stable_framework = "2.9";

/// A key in a name, and how many of its version's numbers the name shows. With none, it shows all its text.
struct NamePart {
  std::string key;
  int numbers = 0;
};
using NameParts = std::vector<NamePart>;

/// Equal for the tuples whose wheels get one name.
Strings name_identity(const Tuple& tuple, const NameParts& parts) {
  Strings identity = {tuple.get("arch"), is_ngc(tuple) ? tuple.get("image") : ""};
  for (const NamePart& part : parts) {
    const std::string& value = tuple.get(part.key);
    identity.push_back(part.numbers > 0 ? packaging::leading_numbers(value, part.numbers)
                                        : join(agent::words_of(value), "."));
  }
  return identity;
}

std::size_t count_names(const Tuples& tuples, const NameParts& parts) {
  std::set<Strings> names;
  for (const Tuple& tuple : tuples) names.insert(name_identity(tuple, parts));
  return names.size();
}

bool all_have(const Tuples& tuples, const std::string& key) {
  return std::ranges::all_of(tuples, [&](const Tuple& tuple) { return tuple.has(key) || is_ngc(tuple); });
}

bool fits_local_version(const Tuples& tuples, const std::string& key) {
  return std::ranges::all_of(tuples, [&](const Tuple& tuple) {
    return !tuple.get(key).empty() && packaging::parse_version("1+" + tuple.get(key)).has_value();
  });
}

/// PyPI has one file for each Python and arch, and that must suit the framework that PyPI has.
bool fit_pypi(const Tuples& tuples) {
  const config::Compatibility table;
  return count_names(tuples, {{"python"}}) == tuples.size() &&
         std::ranges::all_of(tuples, [&](const Tuple& tuple) {
           const std::string& version = tuple.get(model::default_framework().name);
           const config::TorchSeries* series = version.empty() ? nullptr : table.torch(version);
           const bool is_pypis =
               series != nullptr && series->pypi.contains(tuple.get("arch")) &&
               packaging::has_version_prefix(tuple.get("cuda"), series->pypi.at(tuple.get("arch")));
           return !tuple.has("image") && (version.empty() || is_pypis);
         });
}

Strings asset_identity(const std::string& asset, const Tuple& tuple) {
  const auto lookup = [&](std::string_view name) {
    return model::tuple_placeholder(tuple, name, tuple.get("cxx11_abi") != "false");
  };
  return {model::Template(asset).expand_known(lookup), tuple.get("image")};
}

/// CUDA and the framework, then whichever other keys tell more tuples apart. Adds them to `parts`.
std::string local_version_for(const Tuples& tuples, const Strings& shared_by, NameParts& parts) {
  const model::Framework& framework = model::default_framework();
  const bool has_ngc = std::ranges::any_of(tuples, is_ngc);
  std::string text;
  if (all_have(tuples, "cuda")) {
    parts.push_back({"cuda", 2});
    text += "{cuda_tag}";
  }
  if (all_have(tuples, framework.name) && !contains(shared_by, framework.name)) {
    parts.push_back({framework.name, has_ngc ? 2 : 0});
    text += fmt::format("{}{{{}}}", framework.name,
                        has_ngc ? framework.placeholders.at("minor") : framework.name);
  }
  for (const auto& [key, value] : tuples.front().entries()) {
    if (key == "python" || contains(shared_by, key) || !fits_local_version(tuples, key)) continue;
    const std::size_t before = count_names(tuples, parts);
    parts.push_back({key});
    if (count_names(tuples, parts) == before) {
      parts.pop_back();
    } else {
      text += fmt::format("{}{}{{{}}}", text.empty() ? "" : ".",
                          model::is_known_key(key) ? join(agent::words_of(key), "") : "", key);
    }
  }
  return text;
}

Strings keys_to_share(const ProjectSurvey& project, const Tuples& tuples) {
  const std::string& framework = model::default_framework().name;
  const auto has_stable_abi = [&](const Tuple& tuple) {
    return !tuple.has("image") && !packaging::numbers_less(tuple.get(framework), first_stable_framework);
  };
  Strings keys;
  if (project.python_abi != PythonAbi::one) keys.emplace_back("python");
  if (project.includes_stable_abi && !project.includes_unstable_abi &&
      std::ranges::all_of(tuples, has_stable_abi))
    keys.push_back(framework);
  return keys;
}

/// Whether they are two tuples, and `shared_by` gives them one wheel.
bool share_a_wheel(Tuple one, Tuple other, const Strings& shared_by) {
  if (one == other) return false;
  for (Tuple* tuple : {&one, &other}) {
    for (const std::string& key : shared_by) {
      if (key != "python" || !tuple->get(key).ends_with('t')) tuple->erase(key);
    }
  }
  return std::ranges::is_permutation(one.entries(), other.entries());
}

}  // namespace

WheelNames choose_wheel_names(const ProjectSurvey& project, Tuples tuples) {
  NameParts parts;
  if (project.python_abi == PythonAbi::one) {
    parts.push_back({"python"});
  } else {
    // The wheel of the oldest Python serves the others.
    std::ranges::stable_sort(tuples, packaging::numbers_less,
                             [](const Tuple& tuple) { return tuple.get("python"); });
  }
  WheelNames names{.shared_by = keys_to_share(project, tuples)};
  // An installer runs only if pip takes the sdist, so its wheels stay off PyPI.
  names.go_to_pypi =
      project.compiles && !project.pypi_origin.empty() && project.asset.empty() && fit_pypi(tuples);
  if (project.asset.empty() && !names.go_to_pypi)
    names.local_version = local_version_for(tuples, names.shared_by, parts);
  std::map<Strings, const Tuple*> first_with_name;
  for (const Tuple& tuple : tuples) {
    const auto [first, is_new] = first_with_name.emplace(
        project.asset.empty() ? name_identity(tuple, parts) : asset_identity(project.asset, tuple), &tuple);
    (is_new || share_a_wheel(*first->second, tuple, names.shared_by) ? names.tuples : names.duplicates)
        .push_back(tuple);
  }
  return names;
}

}  // namespace tebuild::adopt
