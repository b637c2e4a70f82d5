#include "tebuild/environment/choose_packages.hpp"

#include <algorithm>
#include <memory>

#include "tebuild/environment/obstacles.hpp"
#include "tebuild/packaging/requirement.hpp"
#include "tebuild/wheel/libraries.hpp"

namespace tebuild::environment {
namespace {

bool all_allow(const Strings& requirements, const std::string& package, const std::string& version) {
  const std::optional<packaging::Version> installed = packaging::parse_version(version);
  return std::ranges::all_of(requirements, [&](const std::string& text) {
    const std::optional<packaging::Requirement> wanted = packaging::parse_requirement(text);
    return !wanted || !installed || wanted->name != packaging::normalize_name(package) ||
           wanted->allows(*installed);
  });
}

/// The users of such a row replace the framework's library in the same way, since no requirement can.
bool replaces_a_cuda_library(const std::string& spec, const Packages& packages) {
  const std::string name = packaging::requirement_name(spec);
  return packages.find(PartRole::framework) != nullptr && has_own_version(spec) &&
         std::ranges::any_of(wheel::cuda_libraries(),
                             [&](const wheel::CudaLibrary& library) { return library.has_package(name); });
}

Part requirements_part(const ImageInputs& inputs, const Packages& packages, const TestNeeds& needs) {
  Strings for_tests = needs.for_tests;
  if (needs.as_users_have_it)
    std::erase_if(for_tests,
                  [&](const std::string& spec) { return !replaces_a_cuda_library(spec, packages); });
  Strings requirements = for_tests;
  requirements.insert(requirements.end(), needs.requirements.begin(), needs.requirements.end());
  Part part{.role = PartRole::test,
            .source = PartSource::pypi,
            .arch = inputs.arch,
            .specs = requirements,
            .exclude = needs.provided,
            .indexes = inputs.indexes,
            .glibc = image_glibc(inputs)};
  part.specs.emplace_back("pip");
  if (const Part* framework = packages.find(PartRole::framework)) {
    // It is resolved with the rest, so that a torchvision for it is chosen, and then not installed again.
    part.over = {framework->path};
    part.specs.insert(part.specs.end(), framework->specs.begin(), framework->specs.end());
    part.index = framework->index;
    for (const std::string& spec : for_tests) {
      if (has_own_version(spec) && packaging::requirement_name(spec).starts_with("nvidia_"))
        part.overrides.push_back(spec);
    }
  } else {
    // Only what the wheels declare is installed, but in the versions that are already downloaded.
    part.prefer = packages.paths_of({PartRole::cuda});
  }
  if (inputs.survey && packages.find(PartRole::framework) == nullptr) {
    exclude_framework(inputs.target, part);
    for (const auto& [package, version] : inputs.survey->framework_users) {
      if (all_allow(requirements, package, version)) part.exclude.push_back(package);
    }
  }
  return locate(part, lock_key(part, inputs.target.python(), ""));
}

}  // namespace

std::vector<Part> test_parts(const ImageInputs& inputs, const Packages& packages, const TestNeeds& needs) {
  std::vector<Part> parts = {requirements_part(inputs, packages, needs)};
  for (const PartRole role : {PartRole::framework, PartRole::cuda}) {
    if (const Part* part = packages.find(role)) parts.push_back(*part);
  }
  if (needs.cuda_components.empty() || packages.find(PartRole::cuda) == nullptr) return parts;
  model::Recipe recipe = *inputs.target.recipe;
  recipe.cuda_components.clear();
  // Users get the framework's copy of a library, whichever a core was compiled against.
  for (const std::string& entry : needs.cuda_components)
    recipe.cuda_components.emplace_back(
        packages.find(PartRole::framework) != nullptr ? parse_component(entry).name : entry);
  ImageInputs with_theirs = inputs;
  with_theirs.target.recipe = std::make_shared<const model::Recipe>(std::move(recipe));
  const Packages theirs = choose_packages(with_theirs);
  if (theirs.find(PartRole::cuda)->key != parts.back().key) parts.push_back(*theirs.find(PartRole::cuda));
  return parts;
}

}  // namespace tebuild::environment
