#include "tebuild/adopt/first_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "tebuild/adopt/cuda_names.hpp"
#include "tebuild/model/framework.hpp"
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
                                        : join(words_of(value), "."));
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

/// The name that the project's setup.py downloads, if that tells all the tuples apart.
std::string installer_asset(const ProjectSurvey& project, const Tuples& tuples) {
  const model::Framework& framework = model::default_framework();
  const bool shows_patch = contains(project.framework_in_asset_name, framework.placeholders.at("full"));
  const NameParts parts = {{"python"}, {"cuda", 1}, {framework.name, shows_patch ? 3 : 2}, {"cxx11_abi"}};
  if (project.framework_in_asset_name.empty() || !all_have(tuples, framework.name) ||
      !all_have(tuples, "cuda") ||
      std::ranges::any_of(tuples, [](const Tuple& tuple) { return tuple.get("cuda") == "cpu"; }) ||
      count_names(tuples, parts) < tuples.size())
    return {};
  return "{package}-{version}+cu{cuda_major}" + framework.name + project.framework_in_asset_name +
         "cxx11abi{CXX11_ABI}-{python_tag}-{abi_tag}-linux_{arch}.whl";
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
                          model::is_known_key(key) ? join(words_of(key), "") : "", key);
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
    if (std::string asset = installer_asset(project, tuples); !asset.empty())
      return {.asset = std::move(asset), .tuples = std::move(tuples)};
    parts.push_back({"python"});
  } else {
    // The wheel of the oldest Python serves the others.
    std::ranges::stable_sort(tuples, packaging::numbers_less,
                             [](const Tuple& tuple) { return tuple.get("python"); });
  }
  WheelNames names{.shared_by = keys_to_share(project, tuples)};
  names.local_version = local_version_for(tuples, names.shared_by, parts);
  std::map<Strings, const Tuple*> first_with_name;
  for (const Tuple& tuple : tuples) {
    const auto [first, is_new] = first_with_name.emplace(name_identity(tuple, parts), &tuple);
    (is_new || share_a_wheel(*first->second, tuple, names.shared_by) ? names.tuples : names.duplicates)
        .push_back(tuple);
  }
  return names;
}

}  // namespace tebuild::adopt
