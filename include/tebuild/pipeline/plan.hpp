#pragma once

#include <functional>
#include <optional>
#include <string>

#include "tebuild/environment/choose_packages.hpp"

namespace tebuild::pipeline {

struct PlanInputs {
  model::Project project;
  std::optional<model::Method> method;  // from the command line
  /// No engine was asked, so a row that needs one of its own arch is planned for such an engine.
  bool engine_is_assumed = false;
  bool from_sdist = false;
  bool rehearsal = false;
  std::optional<std::uint64_t> pypi_file_limit;
  std::string version;  // of the project, if it is known before the build
  /// Gets the recipe's `directory`, once that is known. May throw.
  std::function<source::Pyproject(const std::string& directory)> read_pyproject;
  /// Gets the version that was built, and throws if the release file has another recipe for that.
  std::function<void(const std::string& version)> check_version;
  Strings dev_packages;  // the normalised names of the release's packages that have a `dev_version`
};

/// All that is decided about a target before it is built.
struct Plan {
  PlanInputs inputs;
  environment::ImageInputs image_inputs;
  environment::Packages packages;
  std::string directory;
  Strings gencode;  // replaces the project's own flags, if there is any
  model::TemplateMap env;
  std::string note;  // what a real run needs, where that is more than an engine on this machine

  const model::Target& target() const { return image_inputs.target; }
  const model::Recipe& recipe() const { return *target().recipe; }
  const model::Variables& names() const { return image_inputs.names; }
  model::Variables& names() { return image_inputs.names; }
};

/// The same inputs give the same plan on any machine. Of `image_inputs`, this fills in the arch, the method,
/// the names and the pyproject. A placeholder that has no value yet stays as <name>. Throws for what cannot
/// be built.
Plan make_plan(PlanInputs inputs, environment::ImageInputs image_inputs);

/// The first setting that needs {version} before the build can tell it, or "".
std::string setting_that_needs_version(const model::Recipe& recipe);
/// Throws if a setting needs a placeholder that the plan, by now, should have and does not.
void require_placeholders(const Plan& plan);

}  // namespace tebuild::pipeline
