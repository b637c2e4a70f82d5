#include "tebuild/publish/pypi/pypi_destination.hpp"

#include <algorithm>
#include <tuple>

#include "tebuild/packaging/requirement.hpp"

namespace tebuild::publish {
namespace {

enum class Dependence { none, loose, strict };

Dependence dependence(const UploadGroup& group, const UploadGroup& other) {
  if (group.name == other.name) return Dependence::none;
  // What an sdist requires is known only once it is built.
  const bool is_sdist = group.kind == model::WheelKind::sdist && other.kind != group.kind;
  Dependence result = is_sdist || contains(group.needs, other.name) ? Dependence::loose : Dependence::none;
  for (const std::string& text : group.requirements) {
    const auto requirement = packaging::parse_requirement(text);
    if (!requirement || !contains(other.packages, requirement->name)) continue;
    result = std::max(result, requirement->marker.mentions("extra") ? Dependence::loose : Dependence::strict);
  }
  return result;
}

}  // namespace

Strings upload_order(std::vector<UploadGroup> groups) {
  const auto lateness = [&](const UploadGroup& group) {
    Dependence unmet = Dependence::none;
    for (const UploadGroup& other : groups) unmet = std::max(unmet, dependence(group, other));
    return std::tuple(unmet, group.kind);
  };
  Strings order;
  while (!groups.empty()) {
    const auto next = std::ranges::min_element(groups, {}, lateness);
    order.push_back(next->name);
    groups.erase(next);
  }
  return order;
}

}  // namespace tebuild::publish
