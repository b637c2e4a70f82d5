#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tebuild/agent/tasks.hpp"
#include "tebuild/environment/part.hpp"
#include "tebuild/model/target.hpp"
#include "tebuild/source/pyproject.hpp"

namespace tebuild::environment {

/// What decides which build of its framework a row gets.
struct FrameworkRow {
  model::Target target;
  model::Variables names;
  std::string pypi_cuda;
};

/// All that decides a row's builder image.
struct ImageInputs {
  model::Target target;
  model::Variables names;  // the placeholders that have a value so far
  model::Arch arch = model::Arch::x86_64;
  model::Arch engine_arch = model::Arch::x86_64;
  model::Method method = model::Method::native;
  std::string framework_index;  // from the command line
  std::string pypi_cuda;        // of the row's framework on PyPI, if known
  std::string indexes;          // `index_identity()`
  source::Pyproject pyproject;
  Strings more_requirements;  // that the backend asked for in a first try
  const LockFile* lock = nullptr;
  std::optional<agent::ImageSurvey> survey;
  std::vector<FrameworkRow> users;  // of a core: its libraries must be no newer than theirs

  model::Arch container_arch() const { return method == model::Method::emulated ? arch : engine_arch; }
  /// "" for a row that builds on tebuild's base image.
  const std::string& own_image() const { return target.values.get("image"); }
};

/// Pure: the same inputs give the same packages on any machine. Throws for a row that has obstacles.
Packages choose_packages(const ImageInputs& inputs);

/// So that no requirement replaces the row's framework.
void exclude_framework(const model::Target& target, Part& part);
/// For `Part::glibc`.
std::string image_glibc(const ImageInputs& inputs);

/// The image and the part that install all other parts.
Layer installer_layer();
Part installer_part(model::Arch arch);
/// PyPI's library for descriptions, which runs in that image too.
Part renderer_part(model::Arch arch);

struct TestNeeds {
  Strings requirements;           // of the wheels under test
  Strings for_tests;              // `test.requires`, which may replace a library that the framework pins
  Strings provided;               // the names of those wheels
  Strings cuda_components;        // of the wheels that the row needs
  bool as_users_have_it = false;  // of `for_tests`, only those replacements are installed
};

/// The parts that make up a test's site-packages, of which the first wins. `packages` is the builder image.
std::vector<Part> test_parts(const ImageInputs& inputs, const Packages& packages, const TestNeeds& needs);

}  // namespace tebuild::environment
