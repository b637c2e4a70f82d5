#include "tebuild/model/nightly.hpp"

#include "tebuild/model/placeholders.hpp"
#include "tebuild/packaging/version.hpp"

namespace tebuild::model {
namespace {

/// A row without `cuda` has no nvcc, so it takes the nightly for the CPU.
std::string nightly_variant(const Tuple& row) { return tuple_placeholder(row, "cuda_tag").value_or("cpu"); }

}  // namespace

bool is_nightly(std::string_view version) { return version == newest_nightly || contains(version, ".dev"); }

std::string nightly_key(const Tuple& row) { return default_framework().name + "-" + nightly_variant(row); }

bool follows_nightly(const Target& target) {
  const std::string& version = target.values.get(default_framework().name);
  return version == newest_nightly ||
         (target.recipe && lookup_in(target.recipe->settled)(nightly_key(target.values)) == version);
}

Strings nightly_indexes(const Target& target, const std::string& option) {
  const std::string given = option.empty() && target.recipe ? target.recipe->torch_index.text() : option;
  const std::string releases = given.empty() ? default_framework().index : given;
  Strings indexes;
  if (contains(releases, "/{cuda_tag}") && !contains(releases, "nightly"))
    indexes.push_back(replace_all(releases, "/{cuda_tag}", "/nightly/{cuda_tag}"));
  if (!given.empty()) indexes.push_back(given);
  Variables names = placeholders({}, target);
  names["cuda_tag"] = nightly_variant(target.values);
  for (std::string& index : indexes) index = Template(index).expand_known(names);
  return indexes;
}

std::string dev_number(const Project& project, const Target& target) {
  return target.recipe ? expand_loosely(target.recipe->dev_version, project, target) : "";
}

std::string with_dev_number(const std::string& version, const std::string& number) {
  std::optional<packaging::Version> parsed = packaging::parse_version(version);
  if (number.empty() || !parsed) return version;
  parsed->dev = number;
  return packaging::normalize_version(to_string(*parsed)).value_or(version);
}

bool is_dev_version(std::string_view version) {
  const std::optional<packaging::Version> parsed = packaging::parse_version(version);
  return parsed && !parsed->dev.empty();
}

}  // namespace tebuild::model
