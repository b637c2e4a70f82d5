#include "tebuild/pipeline/dev_version.hpp"

#include <set>

#include "tebuild/model/nightly.hpp"
#include "tebuild/model/placeholders.hpp"
#include "tebuild/wheel/requires_dist.hpp"

namespace tebuild::pipeline {

Strings dev_packages(const matrix::ReleaseMatrix& release) {
  std::set<std::string> names;
  std::set<fs::path> folders;  // of the wheels that have no `package`
  for (const model::Target& target : release.universe) {
    if (!target.recipe || target.recipe->dev_version.empty()) continue;
    names.insert(packaging::normalize_name(model::expand_loosely("{package}", release.project, target)));
    if (!target.recipe->package.empty()) continue;
    folders.insert(fs::path(model::source_of(release.project, target)) /
                   model::expand_loosely(target.recipe->directory, release.project, target));
  }
  for (const fs::path& folder : folders) {
    if (fs::is_directory(folder))
      names.insert(packaging::normalize_name(source::read_pyproject(folder).name));
  }
  return {names.begin(), names.end()};
}

void give_dev_version(const Artifact& artifact, const std::vector<Outcome>& needs, wheel::TagChange& change) {
  change.dev_number = model::dev_number(artifact.plan.inputs.project, artifact.plan.target());
  if (change.dev_number.empty()) return;
  const wheel::Metadata metadata = wheel::read_metadata(artifact.file);
  Strings packages = artifact.plan.inputs.dev_packages;
  for (const fs::path& file : wheels_of(needs)) {
    const wheel::Metadata needed = wheel::read_metadata(file);
    // A needed wheel that was released has the project's own version, whatever its recipe says.
    std::erase(packages, packaging::normalize_name(needed.name));
    if (model::with_dev_number(needed.version, change.dev_number) == needed.version)
      packages.push_back(packaging::normalize_name(needed.name));
  }
  Strings requirements = change.requirements.value_or(metadata.requires_dist);
  for (std::string& text : requirements) {
    const std::string package = packaging::requirement_name(text);
    // What the project requires of itself follows the wheel's name and version when it is written.
    const bool is_itself =
        package == packaging::normalize_name(metadata.name) && contains(metadata.requires_dist, text);
    if (!is_itself && contains(packages, package))
      text = wheel::with_dev_bounds(text, metadata.version, change.dev_number);
  }
  change.requirements = std::move(requirements);
}

}  // namespace tebuild::pipeline
